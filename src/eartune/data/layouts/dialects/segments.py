"""Segments that do not name their recording: listed under it, as in GigaSpeech, or in a table named after it."""

from collections.abc import Mapping

from eartune.data.layouts.parts import recording_beside
from eartune.data.request import Request
from eartune.data.tables import names
from eartune.data.tables.paths import is_audio_name
from eartune.data.tables.table import Row, Rows, Table

_LISTS = ("segments", "utterances", "turns")
_INHERITED = ("audio", "speaker", "language", "channel", "split", "task")


def rows(table: Table, first: Row, request: Request) -> Rows | None:
    if request.modality == "text" or table.path is None or request.options.audio_column:
        return None
    names_audio = "audio" in _roles(first) or any(
        is_audio_name(cell) for cell in first.values() if isinstance(cell, str)
    )
    if names_audio:
        column = next((name for name in _LISTS if _are_segments(first.get(name))), None)
        return _unfolded(table, column) if column and "text" not in _roles(first) else None
    if _are_segments([first]) and "text" in _roles(first) and (beside := recording_beside(table.path)):
        return ((line, {"audio": beside.name, **row}) for line, row in table.rows)
    return None


def _roles(row: Row) -> set[str | None]:
    return {names.meaning(name)[0] for name in row}


def _are_segments(cell: object) -> bool:
    roles = _roles(cell[0]) if isinstance(cell, list) and cell and isinstance(cell[0], Mapping) else set()
    return "start" in roles and bool(roles & {"end", "duration"})


def _unfolded(table: Table, column: str) -> Rows:
    for line, row in table.rows:
        segments = row.get(column) or []
        if not isinstance(segments, list) or not all(isinstance(segment, Mapping) for segment in segments):
            table.refuse(
                line, f"The row's {column} are not a list of objects.", "Write them as in the first row."
            )
            continue
        shared = {
            n: c for n, c in row.items() if names.meaning(n)[0] in _INHERITED or is_audio_name(str(c)[-9:])
        }
        yield from ((line, shared | segment) for segment in segments)
