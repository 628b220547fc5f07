"""JSON and JSON Lines, told apart by content."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, dropwhile, islice
from typing import Any

from eartune.data.request import Request
from eartune.data.tables import grid, names, splits
from eartune.data.tables.paths import is_audio_name
from eartune.data.tables.table import SAMPLE_ROWS, Rows, Table, shown
from eartune.data.tables.values import SpeltFloat, is_blank
from eartune.data.textfile import TextFile
from eartune.errors import DataError

Values = Iterable[tuple[int, Any]]  # each with its line

MAX_DEPTH = 64
MAX_ROW_CHARACTERS = 32_000_000  # room for a minute of samples written out as numbers
_ASIDES = ("#", "//", "```")  # comments, and the fence of a code block
_BEGINS_AS_JSON = re.compile(r"""\s*(\{\s*["'}]|\[\s*[\[{"\]])""")
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING.pattern})|,(?=\s*[\]}}])", re.DOTALL)
_GAP = re.compile(r"(?:[\s,:]+|(?:#|//|```).*)*")
_DECODER = json.JSONDecoder(parse_float=SpeltFloat, strict=False)


def is_json(file: TextFile) -> bool:
    lines = dropwhile(
        lambda line: not line.strip() or line.startswith(_ASIDES), file.head(1 << 16).split("\n")
    )
    text = "\n".join(lines).lstrip()
    return bool(_BEGINS_AS_JSON.match(text)) or (
        "json" in file.path.suffix.lower() and text[:1] in ("{", "[")
    )


def open_json(file: TextFile, request: Request) -> Table:
    table = Table(str(file.path), file.path)
    values = (
        _lines(table, file) if _has_a_row_a_line(file) else _Document(table, file.read(), request).values()
    )
    table.rows = _rows(table, values, request)
    return table


def _has_a_row_a_line(file: TextFile) -> bool:
    head = file.head(1 << 20)
    stripped = (line.strip() for line in head.split("\n"))
    lines = list(islice((line for line in stripped if line and not line.startswith(_ASIDES)), 3))
    if len(lines) == 1 and len(head) >= (1 << 20) - 1 and lines[0].startswith("{"):
        return "\n{" in file.head(MAX_ROW_CHARACTERS)
    whole = [line.rstrip(",")[-1:] == {"{": "}", "[": "]"}.get(line[0]) for line in lines]
    # A broken first row is followed by a whole one; the first line of a document ends in a bracket.
    return len(lines) > 1 and (whole[0] or (whole[1] and lines[0][0] == "{" and lines[0][-1] not in "[{:"))


def _lines(table: Table, file: TextFile) -> Values:
    for line, text in file.lines(MAX_ROW_CHARACTERS):
        text = text.strip().rstrip(",")
        if not text or text.startswith(_ASIDES):
            continue
        _limit_depth(f"{file.path}:{line}", text)
        try:
            yield line, _decoded(text)
        except ValueError as error:
            reason, position = _fault(error, 0)
            fix = "Write each row as one JSON object on one line, with double quotes."
            table.refuse(line, f"Not JSON: {reason} at character {position + 1}.", fix)


def _decoded(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except ValueError:  # deleting a last key by hand leaves its comma behind
        return _DECODER.decode(_LAST_COMMA.sub(lambda found: found[1] or " ", text))


def _fault(error: ValueError, start: int) -> tuple[str, int]:
    """Why and where the value that begins at `start` cannot be decoded."""
    return (
        (error.msg, error.pos) if isinstance(error, json.JSONDecodeError) else ("a number is too long", start)
    )


def _limit_depth(where: str, text: str) -> None:
    if text.count("[") + text.count("{") > MAX_DEPTH:
        brackets = re.finditer(r"[][{}]", _STRING.sub("", text))
        if any(depth > MAX_DEPTH for depth in accumulate(1 if b[0] in "[{" else -1 for b in brackets)):
            raise DataError(f"{where}  The JSON is nested deeper than the limit of {MAX_DEPTH} levels.")


def _rows(table: Table, values: Values, request: Request) -> Rows:
    lists: list[grid.Record] = []
    for line, value in values:
        if isinstance(value, dict):
            if (value and request.scored) or not all(map(is_blank, value.values())):
                yield line, value
        elif isinstance(value, list | str):
            cells = value if isinstance(value, list) else [value]
            lists.append((line, ["" if cell is None else cell for cell in cells]))
        elif value is not None:
            table.refuse(line, f"{shown(value)} is not a row.", "Write it as a JSON object.")
    if lists := [record for record in lists if grid.is_filled(record[1])]:
        heading = grid.find_heading(table.name, lists[:SAMPLE_ROWS], request)
        # Several rows may share a line, so the header is left out by its content and not by its line.
        yield from grid.named_rows(table, lists, replace(heading, first_line=0))


class _Document:
    """The rows of one JSON text, each with the line on which it begins."""

    def __init__(self, table: Table, text: str, request: Request) -> None:
        _limit_depth(table.name, text)
        self.table, self.text, self.request = table, text, request
        self._counted = (0, 1)  # a position and its line

    def values(self) -> Values:
        start = self._skip(0)
        if self.text[start] == "[":
            return self._items(start, to_the_end=True)
        value, end = self._decode(start)
        if self._skip(end) < len(self.text):  # objects one after another, as jq prints them
            return ((self._line(at), item) for at, item in self._members(start, ""))
        return self._of_object(value, start)

    def _of_object(self, value: dict[str, Any], start: int) -> Values:
        members = list(self._members(start + 1, "}"))
        places = {key: at for (_, key), (at, _) in zip(members[::2], members[1::2], strict=True)}
        known = [key for key in value if names.meaning(key)[0] in ("audio", "text", "label", "paired")]
        if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
            header = list(map(str, value["columns"]))  # pandas' "split" form
            rows = self._items(places["data"])
            return ((at, dict(zip(header, r, strict=False)) if isinstance(r, list) else r) for at, r in rows)
        if len(known) > 1 and all(isinstance(column, list | dict) for column in value.values()):
            return self._of_columns(value)
        is_task = isinstance(value.get("data"), dict) and "annotations" in value
        if is_task or ("id" in value and (".jsonl" in self.table.name or "supervisions" in value)):
            return [(self._line(start), value)]  # the only row, whatever lists it holds
        lists = [key for key, item in value.items() if isinstance(item, list) and item]
        lists = [key for key in lists if isinstance(value[key][0], dict | list)] or lists
        if lists and all(map(splits.role_of, lists)):
            return (row for key in self.table.choose(lists, self.request) for row in self._items(places[key]))
        if len(known) > 1 or (known and not isinstance(value[known[0]], list)):
            return [(self._line(start), value)]
        if len(lists) == 1:
            return self._items(places[lists[0]])
        if lists:
            raise DataError(
                f"{self.table.name} holds several lists ({shown(lists)}). Save the rows as one list."
            )
        return [(self._line(places[key]), _keyed(key, item)) for key, item in value.items()]

    def _of_columns(self, value: dict[str, Any]) -> Values:
        """`{"text": [...]}`, or pandas' `{"text": {"0": ...}}`. Rows are counted, as they have no line."""
        columns = {name: dict(enumerate(c)) if isinstance(c, list) else c for name, c in value.items()}
        keys = dict.fromkeys(key for column in columns.values() for key in column)
        for number, key in enumerate(keys, 1):
            yield number, {name: column.get(key) for name, column in columns.items()}

    def _items(self, start: int, to_the_end: bool = False) -> Values:
        for at, item in self._members(start + 1, "]"):
            yield self._line(at), item
        if to_the_end and (after := self._skip(self._closed_at + 1)) < len(self.text):
            raise self._broken("more follows the list of rows", after)

    def _members(self, position: int, closer: str) -> Iterator[tuple[int, Any]]:
        while self.text[(position := self._skip(position)) : position + 1] != closer:
            value, end = self._decode(position)
            yield position, value
            position = end
        self._closed_at = position

    def _decode(self, position: int) -> tuple[Any, int]:
        try:
            return _DECODER.raw_decode(self.text, position)
        except ValueError as error:
            raise self._broken(*_fault(error, position)) from error

    def _broken(self, reason: str, position: int) -> DataError:
        reason = "the file ends early" if position >= len(self.text.rstrip()) else reason.lower()
        return DataError(f"{self.table.name}:{self._line(position)}  This is not valid JSON: {reason}.")

    def _skip(self, position: int) -> int:
        gap = _GAP.match(self.text, position)
        return gap.end() if gap else position

    def _line(self, position: int) -> int:
        counted, line = self._counted if self._counted[0] <= position else (0, 1)
        self._counted = (position, line + self.text.count("\n", counted, position))
        return self._counted[1]


def _keyed(key: str, item: object) -> dict[str, object]:
    """A row of `{"a.wav": "hello"}` or `{"id7": {"wav": ..., "words": ...}}`."""
    name = "audio" if is_audio_name(key) else "id"
    return {name: key, **item} if isinstance(item, dict) else {name: key, "text": item}
