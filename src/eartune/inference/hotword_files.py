"""The entries in a file of hotwords, as people save it: lines of text, a table or JSON."""

import csv
import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from eartune.data.tables.workbook import sheets_of
from eartune.data.textfile import TextFile, require_plain_text
from eartune.errors import DataError
from eartune.paths import expanded
from eartune.progress import warn

Entries: TypeAlias = Iterator[tuple[int, object]]  # each with its line

MOST_LINES = 100_000  # well past the longest list, which is then refused
_NUMBER = r"[-+]?\d*[.,]?\d+"
# A colon or comma between digits is part of the text, as in 10:30 and 1,000.
_WEIGHED = re.compile(rf"(.*?)(?:\s*[\t;]|\s+[:,]|(?<!\d)[:,：]|[:,](?=\s))\s*\"?({_NUMBER})\"?")
_ENTRY_NAME = r"(?:hot ?word|key ?word|term|phrase|word|name)s?"
_WEIGHT_NAME = "weight|boost|score"
_HEADER = re.compile(rf"(?i)\"?{_ENTRY_NAME}\"?[\t;,:]\s*\"?(?:{_WEIGHT_NAME})\"?")
_COMMENT = re.compile(r"#+(?:\s|$)")
_BULLET, _ORDINAL = re.compile(r"^[-*•·–]\s+"), re.compile(r"^\d+[.)]\s+")


def entries_in(name: str) -> Entries:
    if not os.path.lexists(path := expanded(name)):
        raise DataError(
            f"{name}: no such file. --hotwords takes a file with one word or phrase on each line; "
            "in Python, also a list."
        )
    require_plain_text(path)
    if (suffix := path.suffix.lower()) == ".json":
        return _in_json(name, path)
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        (first, rows), *others = sheets_of(path).items()
        if others:
            warn(f"The hotwords are those of the first sheet of {name}, {first!r}.")
        return _in_table(name, [(line, [_shown(cell) for cell in cells]) for line, cells in rows])
    filled = (each for each in TextFile(path).lines(10_000) if each[1].strip(",;\t "))
    lines = list(islice((each for each in filled if not _COMMENT.match(each[1].lstrip())), MOST_LINES))
    return _in_table(name, _split(lines)) if suffix in (".csv", ".tsv") else _in_lines(name, lines)


def _in_json(name: str, path: Path) -> Entries:
    try:
        content = json.loads(TextFile(path).read())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{name} is not valid JSON: {error}.") from None
    if not isinstance(content, dict | list):
        raise DataError(f'{name} lists no hotwords. Write them as ["one", "two"].')
    return enumerate(content.items() if isinstance(content, dict) else content, 1)


def _in_lines(name: str, lines: Sequence[tuple[int, str]]) -> Entries:
    is_numbered = len(lines) > 1 and all(_ORDINAL.match(line.lstrip()) for _, line in lines)
    for number, line in lines:
        line = (_ORDINAL if is_numbered else _BULLET).sub("", line.strip()).rstrip(",;\t ")
        if number == lines[0][0] and _HEADER.fullmatch(line):
            continue
        text, weight = _weighed(line)
        if re.fullmatch(r'"([^"]|"")*"', text):
            text = text[1:-1].replace('""', '"')
        # Among other lines, one comma is taken for part of a name, as in Acme, Inc.
        elif len(re.findall(r"(?<!\d)[,;、，]", text)) > (len(lines) > 1) or "\t" in text:
            raise DataError(
                f"{name}:{number}  The line seems to hold several entries. Write each on a line of its own, "
                'or put the line in "quotes" if it is one.'
            )
        yield number, (text, weight)


def _weighed(line: str) -> tuple[str, float]:
    found = _WEIGHED.fullmatch(line)
    return (found[1].strip(), float(found[2].replace(",", "."))) if found else (line, 1.0)


def _split(lines: Sequence[tuple[int, str]]) -> list[tuple[int, list[str]]]:
    unquoted = (re.sub(r'"[^"]*"', "", line) for _, line in lines)
    delimiter = next((each for line in unquoted for each in "\t;," if each in line), ",")
    reader = csv.reader((line + "\n" for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(lines[reader.line_num - 1][0], [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise DataError(
            f"The table of hotwords has a quotation mark that is never closed: {error}."
        ) from None


def _shown(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _in_table(name: str, rows: Sequence[tuple[int, list[str]]]) -> Entries:
    """A header picks the columns. Without one, a row is an entry and perhaps its weight."""

    def column(pattern: str) -> int | None:
        header = rows[0][1] if rows else []
        return next((at for at, cell in enumerate(header) if re.fullmatch(pattern, cell, re.I)), None)

    entries, weights = column(_ENTRY_NAME), column(_WEIGHT_NAME)
    has_header = entries is not None or bool(weights)
    for number, cells in rows[has_header:]:
        row: dict[int | None, str] = dict(enumerate(cells))
        text, weight = row.get(entries or 0, ""), row.get(weights if has_header else 1, "")
        is_crowded = any(cells[len(rows[0][1]) if has_header else 2 :])
        if is_crowded or (weight and not re.fullmatch(_NUMBER, weight)):
            raise DataError(
                f"{name}:{number}  The row is not one entry, with or without a weight. Head the column of "
                'entries "term" and that of weights "weight", and put an entry with a comma in "quotes".'
            )
        # A comma has come through quotes, so it is no sign of a weight.
        typed = (text, 1.0) if "," in text else _weighed(text)
        yield number, (text, float(weight.replace(",", "."))) if weight else typed
