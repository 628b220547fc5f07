"""Rows by column name, before anything is known of what the columns mean."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from eartune.data.example import Problem
from eartune.data.request import Request
from eartune.data.tables.splits import choose, roles_among

Row: TypeAlias = Mapping[str, object]
Rows: TypeAlias = Iterator[tuple[int, Row]]  # each with its line, counted from 1

SAMPLE_ROWS = 200  # separators, headers and columns are told from this many rows


@dataclass
class Table:
    """Columns without names are called "1", "2" and so on."""

    name: str
    path: Path | None = None  # None for a Python object, whose paths start from the working folder
    rows: Rows = field(default_factory=lambda: iter(()))
    problems: list[Problem] = field(default_factory=list)  # grows as `rows` is read
    label_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # column -> its classes
    # Gives the row of a line again, from any thread. With it, no audio is held in memory.
    fetch: Callable[[int], Row] | None = None
    split: str | None = None  # the sheet, the document's key or the split column's value that is read
    splits: tuple[str, ...] = ()

    def first_row(self) -> Row:
        """Which `rows` then still gives. Empty if there is none."""
        first = list(islice(self.rows, 1))
        self.rows = chain(first, self.rows)
        return first[0][1] if first else {}

    def refuse(self, line: int, message: str, fix: str) -> None:
        self.problems.append(Problem("malformed_row", "error", self.name, line, message, fix))

    def choose(self, names: Collection[str], request: Request) -> list[str]:
        """Of the table's own splits, those to read."""
        chosen = choose(self.name, names, request)
        self.split, self.splits = "+".join(chosen), roles_among(names)
        return chosen


def numbered(cells: Sequence[object]) -> dict[str, object]:
    return {str(place): cell for place, cell in enumerate(cells, 1)}


def shown(value: object, width: int = 60) -> str:
    """A value as a message quotes it."""
    text = repr(value[: 2 * width] if isinstance(value, str | bytes | list) else value)
    return text if len(text) <= width else text[: width - 1] + "…"
