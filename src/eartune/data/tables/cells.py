"""Splitting lines into cells.

The csv module lets a quote that never closes swallow the rows after it, and Common Voice is full of those.
Here a quote counts only if it closes properly; otherwise it is part of the text.
"""

import re
from collections.abc import Iterator
from itertools import tee

from eartune.data.tables.paths import is_audio_name
from eartune.data.textfile import MAX_LINE_CHARACTERS
from eartune.errors import DataError

Lines = Iterator[tuple[int, str]]
Records = Iterator[tuple[int, list[str]]]

MAX_QUOTED_CHARACTERS = 32 * MAX_LINE_CHARACTERS  # that are searched for a closing quote
_JUDGED_LINES = 1000
MAX_COLUMNS = 2000
ONE_COLUMN = "\n"  # a delimiter that no line holds


class Splitter:
    def __init__(self, delimiter: str, quote: str = '"') -> None:
        self.delimiter, self.quote = delimiter, quote
        inside = f"[^{quote}]*(?:{quote}{quote}[^{quote}]*)*"
        escaped = rf"[^{quote}\\]*(?:\\.[^{quote}\\]*)*"
        ending = r"\Z" if delimiter == ONE_COLUMN else rf"(?={re.escape(delimiter)}|\Z)"
        self._closed = re.compile(f" *{quote}({inside}){quote} *{ending}")
        self._closed_with_escapes = re.compile(f" *{quote}({escaped}){quote} *{ending}")
        self._opens = re.compile(rf" *{quote}{inside}\Z")
        self._closes = re.compile(f"{inside}{quote} *{ending}")
        self._stays_open = re.compile(inside)

    def records(self, lines: Lines, width: int = 0) -> Records:
        """Each record's first line and its cells. `width`, if known, settles what a quote means."""
        while entry := next(lines, None):
            number, line = entry
            if self.quote not in line:
                yield number, self._plain(line)
                continue
            cells, is_open = self._split(line)
            joined, lines = self._joined(number, line, lines, width) if is_open else (None, lines)
            if joined:
                cells = joined
            elif len(cells) == 1 and width > 1 and len(inner := self._split(cells[0])[0]) == width:
                cells = inner  # a spreadsheet that expected another separator quoted the whole row
            elif len(cells) < width == len(plain := self._plain(line)) and self.delimiter in "\t|":
                cells = plain
            yield number, cells

    def _plain(self, line: str) -> list[str]:
        if self.delimiter == " ":
            return line.split(None, 1) or [""]
        return line.split(self.delimiter, MAX_COLUMNS)

    def _split(self, text: str) -> tuple[list[str], bool]:
        """The cells, and whether one of them opens a quote that a later line might close."""
        cells: list[str] = []
        position, is_open = 0, False
        while position <= len(text) and len(cells) <= MAX_COLUMNS:
            if quoted := self._closed.match(text, position):
                cell, end = quoted[1].replace(self.quote * 2, self.quote), quoted.end()
            elif quoted := self._closed_with_escapes.match(text, position):
                cell, end = re.sub(rf"\\([\\{self.quote}])", r"\1", quoted[1]), quoted.end()
            else:
                is_open = is_open or self._opens.match(text, position) is not None
                end = -1 if self.delimiter == " " and cells else text.find(self.delimiter, position)
                end = len(text) if end < 0 else end
                cell = text[position:end]
            cells.append(cell)
            position = end + len(self.delimiter)
        return cells, is_open

    def _joined(self, number: int, first: str, rest: Lines, width: int) -> tuple[list[str] | None, Lines]:
        """The cells of a record that runs over several lines, if it is one, and the lines that are left."""
        rest, ahead = tee(rest)
        lines, size, attempts = [first], len(first), 0
        for _, line in ahead:
            lines.append(line)
            size += len(line) + 1
            if not self._stays_open.fullmatch(line):
                if not self._closes.match(line):
                    break
                cells, is_open = self._split("\n".join(lines))
                if not is_open:
                    return (None, rest) if self._are_rows(lines, width or len(cells)) else (cells, ahead)
                attempts += 1
            if size >= MAX_QUOTED_CHARACTERS and not self._are_rows(lines[:_JUDGED_LINES], width):
                raise DataError(
                    f"Line {number} opens a quote that is not closed within the limit of "
                    f"{MAX_QUOTED_CHARACTERS:,} characters. Close it, or write it twice if it is text."
                )
            if size >= MAX_QUOTED_CHARACTERS or attempts >= (width or 20):
                break
        return None, rest

    def _are_rows(self, lines: list[str], width: int) -> bool:
        """Whether one row's stray opening quote has merely met another's stray closing one."""
        rows = [self._plain(line) for line in lines if line.strip()]
        if width < 2 or any(len(row) < width for row in rows):
            return False
        return self.delimiter in "\t|" or all(any(map(is_audio_name, row)) for row in rows)
