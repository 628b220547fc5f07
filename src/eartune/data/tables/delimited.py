"""CSV, TSV and their kin."""

import re
from dataclasses import replace
from itertools import chain, dropwhile, islice

from eartune.data.example import Problem
from eartune.data.request import Request
from eartune.data.tables import grid, names
from eartune.data.tables.cells import MAX_COLUMNS, ONE_COLUMN, Lines, Records, Splitter
from eartune.data.tables.paths import is_audio_name
from eartune.data.tables.table import SAMPLE_ROWS, Table, shown
from eartune.data.textfile import MAX_LINE_CHARACTERS, TextFile
from eartune.errors import DataError, OptionError

_DELIMITERS = ("\t", "|", ";", ",")  # the rarer in prose, the earlier
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_QUOTE = "Quote the cell."
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
# How text is kept from being taken for a number or a formula: ="007" and '=text.
# An apostrophe that a second one closes is a quotation mark.
_GUARDED = re.compile(r"""="([^"]*)"|'(?![^']*'[.,!?]?\Z)([-=+@].*)""", re.DOTALL)


def open_delimited(file: TextFile, request: Request) -> Table:
    source, lines = str(file.path), file.lines()
    head = _head(lines)
    if not head:
        raise DataError(f"{source} is empty.")
    delimiter = _stated(request.options.delimiter)
    if announced := _SEP_LINE.fullmatch(head[0][1]):
        delimiter, head = delimiter or announced[1], head[1:]
    quote = "'" if head and re.fullmatch(r"'\w[\w ]*'([,;\t|] ?'[\w ]*')+", head[0][1][:2000]) else '"'
    splitter = Splitter(delimiter or _sniff(file, head, quote, request), quote)

    sample = _sample(splitter, head)
    sample = _sample(splitter, head, grid.usual_width(cells for _, cells in sample))
    if not sample:
        raise DataError(f"{source} has no rows.")
    heading = grid.find_heading(source, sample, request)
    if heading.header is None and splitter.delimiter in ",;":
        # With no header to count, commas in most sentences would pass for a column.
        rows = (cells for line, cells in sample if line >= heading.first_line)
        widths = {len(_rejoined(cells, splitter.delimiter)) for cells in rows}
        if len(widths) == 1 and 1 not in widths:
            heading = replace(heading, columns=heading.columns[: widths.pop()])
    width = len(heading.columns)
    if width > MAX_COLUMNS:
        raise DataError(f"{source} has more columns than the limit of {MAX_COLUMNS:,}. Check --delimiter.")

    table = Table(source, file.path)
    records = _mended(table, splitter.records(chain(head, lines), width), splitter.delimiter, heading)
    table.rows = grid.named_rows(table, records, heading)
    return table


def _head(lines: Lines) -> list[tuple[int, str]]:
    """Enough lines to tell the file's form from, from the first that is not empty to the end of a quoted cell."""
    head: list[tuple[int, str]] = []
    size = filled = quotes = 0
    for number, line in dropwhile(lambda entry: not entry[1].strip(), lines):
        head.append((number, line))
        size, filled = size + len(line) + 1, filled + bool(line.strip())
        quotes += line.count('"')
        if (filled >= 5 * SAMPLE_ROWS and quotes % 2 == 0) or size > MAX_LINE_CHARACTERS:
            break
    return head


def _stated(delimiter: str | None) -> str | None:
    if delimiter is None:
        return None
    delimiter = _SPELT_OUT.get(delimiter.lower(), delimiter)
    if not delimiter or set(delimiter) & set('"\r\n'):
        raise OptionError(f"--delimiter is {delimiter!r}. Give a character such as ';', or the word tab.")
    return delimiter


def _sample(splitter: Splitter, head: list[tuple[int, str]], width: int = 0) -> list[tuple[int, list[str]]]:
    filled = (record for record in splitter.records(iter(head), width) if grid.is_filled(record[1]))
    return list(islice(filled, SAMPLE_ROWS))


def _sniff(file: TextFile, head: list[tuple[int, str]], quote: str, request: Request) -> str:
    """The separator that gives a familiar header, or else whole file names, or else even rows."""
    scores = {}
    for delimiter in (*_DELIMITERS, " "):
        rows = [cells for _, cells in _sample(Splitter(delimiter, quote), head)]
        if not (split := [row for row in rows if len(row) > 1]):
            continue
        known = max(grid.known_names(row, request) for row in split[: grid.MAX_TITLE_ROWS])
        recordings = sum(any(map(_is_one_file, row)) for row in split) / len(rows)
        width = grid.usual_width(split)
        even = sum(len(row) == width for row in rows) / len(rows)
        if delimiter == " ":  # any sentence splits at a space, so only a leading name counts
            named = sum(bool(re.fullmatch(r"[^,;|\t]*[^\d,;|\t]\d[\w./-]*", row[0][:200])) for row in split)
            recordings, even = recordings - 0.01, 0.85 * named / len(rows)
            known = known if len(rows[0]) == 2 == grid.known_names(rows[0], request) else 0
        scores[delimiter] = (known if known > 1 else 0, recordings > 0.5, round(even, 2))
    best = max(scores, key=lambda delimiter: scores[delimiter], default=None)
    if best is None:
        return ONE_COLUMN
    known, recordings, even = scores[best]
    if known or recordings:
        return best
    first = head[0][1].strip().strip(quote)
    lone_header = best not in first.strip() and grid.known_names([first], request) and even < 0.9
    is_prose = not request.need_target or _is_prose(head, best)
    sentences = file.path.suffix.lower() == ".txt" and is_prose and best != "\t"
    return ONE_COLUMN if even < 0.5 or lone_header or sentences else best


def _is_prose(head: list[tuple[int, str]], delimiter: str) -> bool:
    """Whether the separator is punctuation: a space follows it, and neither end of a line is a class."""
    rows = [line.split(delimiter) for _, line in head if line.strip()]
    after = [cell[:1] in ("", " ") for row in rows for cell in row[1:]]
    is_varied = all(len({row[end] for row in rows}) > 0.8 * len(rows) for end in (0, -1))
    return delimiter in ",;" and sum(after) > 0.8 * len(after) and is_varied


def _is_one_file(cell: str) -> bool:
    cell = cell.strip()
    return is_audio_name(cell) and not any(delimiter in cell for delimiter in _DELIMITERS)


def _mended(table: Table, records: Records, delimiter: str, heading: grid.Heading) -> Records:
    width = len(heading.columns)
    # A spreadsheet that saves a row with too many cells pads the header with empty ones.
    named = max((place for place, name in enumerate(heading.header or (), 1) if name), default=width)
    texts = [place for place, name in enumerate(heading.columns) if names.meaning(name)[0] == "text"]
    for line, cells in records:
        if line >= heading.first_line and delimiter in ",;":
            message = ""
            if len(cells) > named and _fits(joined := _rejoined(cells, delimiter), cells, heading, named):
                message = f'A "{delimiter}" outside quotes is followed by a space, and is read as text.'
                cells = joined
            elif len(cells) <= width and heading.names_recordings and (rest := _cut_off(cells, texts)):
                message = (
                    f'The text ends at a "{delimiter}" outside quotes, and {shown(rest)} is another cell.'
                )
            if message:
                table.problems.append(Problem("unquoted_text", "warning", table.name, line, message, _QUOTE))
        for place, cell in enumerate(cells):
            if cell[:1] in "='" and (guarded := _GUARDED.fullmatch(cell)):
                cells[place] = guarded[1] or guarded[2] or ""
        yield line, cells


def _fits(joined: list[str], cells: list[str], heading: grid.Heading, named: int) -> bool:
    """Whether joining is what makes a row with too many cells match the header."""
    width = len(heading.columns)
    if len(joined) == width and grid.is_filled(cells[width:]):
        return True
    if (
        not named <= len(joined) < len(cells)
        or grid.is_filled(joined[named:])
        or any(map(str.isspace, cells))
    ):
        return False
    # The surplus may be a trailing separator, in a file that puts a space after every one.
    recordings = list(filter(is_audio_name, cells))
    return bool(recordings) and recordings == list(filter(is_audio_name, joined))


def _cut_off(cells: list[str], texts: list[int]) -> str:
    """A cell that reads like the rest of the transcript, in a row that may just lack its last cell."""
    for place in texts:
        if 0 < place < len(cells) - 1 and cells[place + 1][:1] == " " != cells[place][:1]:
            return cells[place + 1].strip()
    return ""


def _rejoined(cells: list[str], delimiter: str) -> list[str]:
    """Typed by hand, a comma in a sentence has a space after it, and one between cells has none."""
    joined = cells[:1]
    for cell in cells[1:]:
        if cell.startswith(" "):
            joined[-1] += delimiter + cell
        else:
            joined.append(cell)
    return joined
