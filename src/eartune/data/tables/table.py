"""Rows by column name, before anything is known of what the columns mean."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from eartune.data.example import Problem

Row: TypeAlias = Mapping[str, object]
Rows: TypeAlias = Iterator[tuple[int, Row]]  # each with its line, counted from 1

SAMPLE_ROWS = 200  # separators, headers and columns are told from this many rows


@dataclass
class Table:
    """Columns without names are called "1", "2" and so on."""

    name: str
    rows: Rows
    problems: list[Problem] = field(default_factory=list)  # grows as `rows` is read
    path: Path | None = None  # None for a Python object, whose paths start from the working folder
    label_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # column -> its classes
    # Gives the row of a line again, from any thread. With it, no audio is held in memory.
    fetch: Callable[[int], Row] | None = None
    split: str | None = None  # the workbook's sheet or the document's key, where that is a split
    splits: tuple[str, ...] = ()


class RowError(Exception):
    """One row cannot be used. Never leaves `data`: it becomes a `Problem`."""

    def __init__(self, kind: str, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.kind, self.message, self.fix = kind, message, fix

    def at(self, file: str, line: int) -> Problem:
        return Problem(self.kind, "error", file, line, self.message, self.fix)


def numbered(cells: Sequence[object]) -> dict[str, object]:
    return {str(place): cell for place, cell in enumerate(cells, 1)}


def shown(value: object, width: int = 60) -> str:
    """A value as a message quotes it."""
    text = repr(value[: 2 * width] if isinstance(value, str | bytes | list) else value)
    return text if len(text) <= width else text[: width - 1] + "…"
