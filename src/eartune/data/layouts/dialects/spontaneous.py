"""Common Voice Spontaneous Speech: one table, of which only some rows are transcribed or in a split."""

from eartune import progress
from eartune.data.request import HAVE_THEM_WRITTEN, Request
from eartune.data.tables.table import Row, Rows, Table
from eartune.data.tables.values import is_blank
from eartune.errors import DataError

PREFIX = "ss-corpus-"
_COLUMNS = {"client_id", "audio_file", "prompt", "transcription"}
_NO_SPLIT = "other"  # as the read corpora call it; releases leave the cell blank, or write "unassigned"


def rows(table: Table, first: Row, request: Request) -> Rows | None:
    is_named = table.path is not None and table.path.name.startswith(PREFIX) and "transcription" in first
    if not is_named and not first.keys() >= _COLUMNS:
        return None
    splits: dict[str, list[tuple[int, Row]]] = {}
    untranscribed = 0
    for line, row in table.rows:
        if request.need_target and is_blank(row.get(request.options.text_column or "transcription")):
            untranscribed += 1
            continue
        name = str(row.get("split") or "").strip().replace("unassigned", "") or _NO_SPLIT
        splits.setdefault(name, []).append((line, {key: cell for key, cell in row.items() if key != "split"}))
    if untranscribed and not splits:
        raise DataError(f"{table.name}: no recording has a transcript yet. {HAVE_THEM_WRITTEN}")
    if untranscribed:
        progress.note(
            f"{table.name}: {untranscribed:,} recording(s) have no transcript yet, and are left out."
        )
    if splits.keys() - {_NO_SPLIT} and _NO_SPLIT in splits and request.options.split is None:
        progress.note(
            f"{table.name}: {len(splits[_NO_SPLIT]):,} row(s) are in no split. --split other reads them."
        )
    chosen = table.choose(splits, request) if splits else []
    return (entry for name in chosen for entry in splits[name])
