"""SpeechBrain's manifests, whose `start` and `stop` count samples at the recording's own rate."""

from collections.abc import Callable, Mapping
from functools import cache

from eartune.audio.clip import FileClip
from eartune.audio.measure import measure
from eartune.data.example import Problem
from eartune.data.request import Request
from eartune.data.tables.paths import PathFinder, is_audio_name
from eartune.data.tables.table import Row, Rows, Table, shown
from eartune.data.tables.values import as_text
from eartune.errors import RowError

_LOWEST_RATE = 4000
_FEWEST_SAMPLES = 1000  # of a row; as seconds, they would be far too many


def rows(table: Table, first: Row, request: Request) -> Rows | None:
    column = next(
        (name for name, cell in first.items() if isinstance(cell, Mapping) and "file" in cell), None
    )
    if column is None and _counts_samples(first):
        column = next((name for name, cell in first.items() if is_audio_name(str(cell))), None)
    return None if column is None else _in_seconds(table, column, request)


def _counts_samples(row: Row) -> bool:
    """Some recipes give seconds under the same names."""
    try:
        start, stop = _count(row["start"]), _count(row["stop"])
        duration = float(str(row.get("duration") or row.get("length") or 0))
    except (KeyError, ValueError, RowError):
        return False
    is_keyed = "wav" in row and ("ID" in row or "id" in row)
    if start == stop or not duration:
        return is_keyed and not 0 < stop - start < _FEWEST_SAMPLES
    return (stop - start) / duration >= _LOWEST_RATE


def _count(cell: object) -> int:
    text = (as_text(cell) or "").removesuffix(".0")
    if not text.isdecimal() or len(text) > 15:
        raise RowError("bad_time", f"{shown(cell)} is no count of samples.", "Write a whole number.")
    return int(text)


def _in_seconds(table: Table, column: str, request: Request) -> Rows:
    paths = PathFinder(table.path, request.options.audio_root)
    rate_of = cache(
        lambda file: measure(FileClip(paths.find(file), 0.0, 0.01)).rate if paths.exists(file) else 0
    )
    for line, row in table.rows:
        try:
            yield line, _cut(row, column, rate_of)
        except RowError as error:
            table.problems.append(Problem.of(error, table.name, line))


def _cut(row: Row, column: str, rate_of: Callable[[str], int]) -> Row:
    cell = row.get(column)
    where = cell if isinstance(cell, Mapping) else {**row, "file": cell}
    file, start = as_text(where.get("file"), "path") or "", _count(where.get("start") or 0)
    stop = _count(where.get("stop") or start)
    plain = {
        name: value for name, value in row.items() if name not in ("start", "stop", "duration", "length")
    }
    if not (start or stop) or not (rate := rate_of(file)):  # the audit reports a missing file
        return plain | {column: file}
    return plain | {column: file, "start": start / rate, "end": None if stop == start else stop / rate}
