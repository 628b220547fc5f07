"""A table that lists the rows: any file that is given, or the one that a folder calls its manifest."""

import re
from pathlib import Path

from eartune.data.corpus import Corpus
from eartune.data.layouts.dialects import translate
from eartune.data.layouts.parts import subfolders, table_stem, tables_in
from eartune.data.request import Request
from eartune.data.tables import names, splits
from eartune.data.tables.formats import open_table
from eartune.data.tables.paths import is_audio_name
from eartune.data.tables.row_reader import read_table
from eartune.data.tables.table import Row

_MANIFESTS = ("metadata", "manifest")


def table_file(path: Path, request: Request) -> Corpus | None:
    if path.is_dir():
        return None
    table = open_table(path, request)
    corpus = read_table(table, request, translate(table, request) or "table")
    if corpus.columns.get("audio") == "audio_filepath":
        corpus.layout = "NeMo manifest"
    return corpus


def audiofolder(path: Path, request: Request) -> Corpus | None:
    """The hub's `metadata.csv` with `file_name`, or a `manifest.*`."""
    manifest = next((table for table in tables_in(path) if table_stem(table) in _MANIFESTS), None)
    if manifest is None:
        return None
    table = open_table(manifest, request)
    dialect, first = translate(table, request), table.first_row()
    named = next((name for name in first if name == "file_name" or name.endswith("_file_name")), None)
    column = named or next(
        (name for name in first if is_audio_name(str(first[name])) and _split(first, name)), None
    )
    folders = (sum(splits.is_plain(f.name) for f in subfolders(top)) for top in (path, path / "data"))
    is_divided = max(folders) > 1 and all(names.meaning(name)[0] != "split" for name in first)
    if column and is_divided and not column.isdigit():
        table.rows = ((line, {**row, "split": _split(row, column)}) for line, row in table.rows)
    return read_table(table, request, dialect or ("audiofolder" if named else "table"))


def _split(row: Row, column: str) -> str:
    folders = re.split(r"[/\\]", str(row.get(column)))[:-1]
    # A path from elsewhere may pass through any folder on its way to the corpus.
    is_absolute = bool(folders) and (not folders[0] or folders[0].endswith(":"))
    return next(filter(splits.is_plain, reversed(folders) if is_absolute else folders), "")
