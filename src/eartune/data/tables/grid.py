"""From a grid of cells, as text files and spreadsheets have it, to rows by column name."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TypeAlias

from eartune import progress
from eartune.data.request import Request
from eartune.data.tables import names
from eartune.data.tables.paths import PathFinder, is_audio_name
from eartune.data.tables.table import Rows, Table, numbered, shown

Record: TypeAlias = tuple[int, Sequence[object]]  # a line and its cells

MAX_TITLE_ROWS = 30
_UNIT = re.compile(r"[(\[]?(m?s|m?secs?|(milli)?seconds|min|hz|-|[hms:.]{5,})[)\]]?", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?", re.IGNORECASE)
_COMMENT = re.compile(r"```|#+(\s|$)")
_NUMBER = re.compile(r"[-+]?[\d.,:]+")


@dataclass(frozen=True)
class Heading:
    columns: list[str]
    header: list[str] | None  # as written, if there is one
    first_line: int  # the rows begin here or later
    names_recordings: bool = False


def is_filled(cells: Sequence[object]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in cells)


def known_names(cells: Sequence[object], request: Request) -> int:
    """How many of the cells are names that columns have; none, if the row names a recording."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    if any(map(is_audio_name, texts)):
        return 0
    given = {names.key(name) for name in request.named_columns.values() if not name.isdigit()}
    return len({text for text in texts if names.meaning(text)[0] or (given and names.key(text) in given)})


def usual_width(rows: Iterable[Sequence[object]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_heading(source: str, sample: Sequence[Record], request: Request) -> Heading:
    """`sample` is the first rows that are not empty."""
    rows = [[str(cell).strip() for cell in cells] for _, cells in sample]
    filled = [[cell for cell in row if cell] for row in rows]
    # Titles are narrower than the table, although spreadsheets pad them with empty cells.
    wide = min(usual_width(filled), 2)
    first = next(
        (
            place
            for place, row in enumerate(filled[:MAX_TITLE_ROWS])
            if (len(row) >= wide and not (row[0].startswith("# ") and len(rows[place]) != usual_width(rows)))
            or any(map(is_audio_name, row))
        ),
        0,
    )
    at = _named_header(rows, first, request)
    top, below = rows[first], rows[first + 1 :]
    if at is None and _is_unusual_header(top, below) and not _is_class(top, below):
        at = first
    if at is not None and known_names(rows[at], request) < 2:
        if _names_a_recording(source, rows[at], rows[at + 1 :], request):
            at = None
        elif not known_names(rows[at], request):
            progress.warn(
                f"{source}: taking line {sample[at][0]} for the header, {shown(filled[at])}. "
                "If it is a row, put the columns' names above it."
            )
    while at is None and first and _names_a_recording(source, rows[first - 1], rows[first:], request):
        first -= 1
    if at or (at is None and first):
        progress.note(f"{source}: the table begins on line {sample[at or first][0]}, below a title.")
    if at is None:
        width = usual_width(rows[first:])
        return Heading(list(numbered(range(width))), None, sample[first][0])
    header, body = rows[at], rows[at + 1 :]
    if body and all(len(row) == len(header) + 1 and row[0].isdigit() and row[-1] for row in body):
        header = ["", *header]  # R writes no name above its row numbers
    recordings = any(
        is_audio_name(cell) and names.meaning(name)[0] not in ("text", "hypothesis")  # "play song.mp3"
        for row in body
        for name, cell in zip(header, row, strict=False)
    )
    columns = header
    if recordings and _is_units(body[0], header):
        units, at = zip_longest(header, body[0], fillvalue=""), at + 1
        columns = [f"{name} ({unit})" if _UNIT.fullmatch(unit) else name for name, unit in units]
    return Heading(_distinct(columns), header, sample[at][0] + 1, recordings)


def _names_a_recording(source: str, row: list[str], others: list[list[str]], request: Request) -> bool:
    """Whether what passes for a header is a row: its recording lacks an extension, or is left blank."""
    for place, cell in enumerate(row):
        if not cell and others and all(is_audio_name("".join(other[place : place + 1])) for other in others):
            return any(" " in other for other in row)
    paths = PathFinder(Path(source), request.options.audio_root)
    return any(
        cell and not cell.isdigit() and not names.meaning(cell)[0] and paths.exists(cell) for cell in row
    )


def _is_units(row: list[str], header: list[str]) -> bool:
    """Whether the row below the header says what the times are measured in, and names no recording."""
    roles = [names.meaning(name)[0] for name in header]
    filled = [(role, cell) for role, cell in zip(roles, row, strict=False) if cell]
    if len(row) > len(header) or not any(role in ("start", "end", "duration", "rate") for role, _ in filled):
        return False
    return all(
        role == "rate" or _UNIT.fullmatch(cell) or (role in ("start", "end", "duration") and cell.isalpha())
        for role, cell in filled
    )


def _named_header(rows: list[list[str]], first: int, request: Request) -> int | None:
    best, most = None, 0
    for place, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if any(map(is_audio_name, row)) and sum(map(bool, row)) > 1:  # a title may name a file
            break
        known = known_names(row, request)
        # One familiar word proves little: it may be a title, or a class that is called "language".
        if known == 1 and (
            place != first or _recurs(row, rows[place + 1 :]) or _is_class(row, rows[place + 1 :])
        ):
            continue
        if place > first and known and not _may_follow_titles(row, rows, place):
            continue
        if known > most:
            best, most = place, known
    return best


def _is_class(row: list[str], others: list[list[str]]) -> bool:
    """Whether a word such as "question" heads single words, beside a sentence that heads sentences."""
    if len(row) != 2 or not others or any(len(other) != 2 for other in others):
        return False
    return any(
        names.meaning(row[word])[0] == "text"
        and not any(" " in other[word] for other in others)
        and all(" " in other[1 - word] and not is_audio_name(other[1 - word]) for other in (row, *others))
        for word in (0, 1)
    )


def _may_follow_titles(row: list[str], rows: list[list[str]], place: int) -> bool:
    """The rows above a header are dropped, so they must not be able to pass for the table's own."""
    roles = {names.meaning(cell)[0] for cell in row}
    return (
        all(sum(map(bool, above)) < sum(map(bool, row)) for above in rows[:place])
        or any(is_audio_name(cell) for below in rows[place + 1 :] for cell in below)
        or ("text" in roles and bool(roles & {"audio", "label", "hypothesis"}) and not _recurs(row, rows))
    )


def _recurs(row: list[str], others: list[list[str]]) -> bool:
    others = [other for other in others if other != row]
    return any(cell and cell == twin for other in others for cell, twin in zip(row, other, strict=False))


def _is_unusual_header(row: list[str], others: list[list[str]]) -> bool:
    """Whether a row of unfamiliar words differs in kind from those below it."""
    if row == [str(place) for place in range(len(row))] or row == ["", *map(str, range(len(row) - 1))]:
        return len(row) > 1  # pandas' names for columns that had none
    if (
        any(is_audio_name(cell) or _NUMBER.fullmatch(cell) for cell in row)
        or row in others
        or _recurs(row, others)
    ):
        return False
    columns = [
        [other[place] for other in others if other[place:] and other[place]] for place in range(len(row))
    ]
    pairs = [(cell, column) for cell, column in zip(row, columns, strict=True) if column]
    if any(all(map(is_audio_name, column)) or all(map(_NUMBER.fullmatch, column)) for _, column in pairs):
        return True
    if any(len(cell.split()) > 3 or cell.endswith((".", "?", "!")) for cell in row):
        return False
    for cell, column in pairs:
        numbered_ids = all(re.search(r"\d", other) and " " not in other for other in column)
        classes = len(set(column)) <= len(column) / 2
        sentences = len(column) > 1 and " " not in cell and all(" " in other for other in column)
        if (numbered_ids and not re.search(r"\d", cell)) or classes or sentences:
            return True
    return False


def _distinct(header: list[str]) -> list[str]:
    columns: dict[str, None] = {}
    for place, name in enumerate(header, 1):
        name = name or str(place)
        columns[f"{name} (column {place})" if name in columns else name] = None
    return list(columns)


def _is_aside(cells: Sequence[object], heading: Heading) -> bool:
    """Whether a line is a comment or a total. A transcript may begin with # or be "Total" too."""
    if not isinstance(first := cells[0], str) or not (first[:1] in "#`" or _TOTAL.fullmatch(first.strip())):
        return False
    if any(isinstance(cell, str) and is_audio_name(cell.strip()) for cell in cells[1:]):
        return False
    opens_with_text = names.meaning(heading.columns[0])[0] in ("text", "hypothesis", "paired")
    lacks_recording = heading.names_recordings and not opens_with_text and not is_audio_name(first.strip())
    if _COMMENT.match(first):
        return lacks_recording or len(cells) < len(heading.columns)
    if first.startswith("#"):
        return len(cells) == 1 < len(heading.columns) and not opens_with_text
    return lacks_recording and bool(_TOTAL.fullmatch(first.strip()))


def _is_header(cells: Sequence[object], header: list[str] | None) -> bool:
    if not header or len(cells) != len(header) or str(cells[-1]).strip() != header[-1]:
        return False
    return [str(cell).strip() for cell in cells] == header


def named_rows(table: Table, records: Iterable[Record], heading: Heading) -> Rows:
    """Rows by column name, without empty rows, comments, totals and repeats of the header."""
    columns, width = heading.columns, len(heading.columns)
    asides = []
    for line, cells in records:
        if line < heading.first_line or not is_filled(cells) or _is_header(cells, heading.header):
            continue
        if _is_aside(cells, heading):
            asides.append(line)
        elif len(cells) > width and is_filled(cells[width:]):
            message = f"The row has {len(cells)} cells, and the table {width} columns: {shown(list(cells))}."
            fix = "Put a cell that holds the separator in double quotes, or name another with --delimiter."
            table.refuse(line, message, fix)
        else:
            yield line, dict(zip(columns, cells, strict=False))
    if asides:
        progress.note(f"{table.name}: comments and totals are not read as rows (lines {shown(asides)}).")
