"""A table's columns, and the roles that they have been given so far."""

from collections.abc import Callable, Sequence

from eartune.data.request import Request
from eartune.data.tables import names, splits
from eartune.data.tables.cells import MAX_COLUMNS
from eartune.data.tables.columns.content import Column
from eartune.data.tables.formats import TABLE_SUFFIXES, table_suffix
from eartune.data.tables.table import Row, Table, numbered, shown
from eartune.errors import DataError


class Choice:
    def __init__(self, table: Table, sample: Sequence[Row], request: Request) -> None:
        self.source, self.request, self.in_memory = table.name, request, table.path is None
        self.is_named_as_table = table.path is not None and table_suffix(table.path) in TABLE_SUFFIXES
        header = list(dict.fromkeys(name for row in sample for name in row))
        if len(header) > MAX_COLUMNS:
            raise DataError(f"{table.name} has more columns than the limit of {MAX_COLUMNS:,}.")
        self.columns = [Column(name, sample) for name in header]
        self.unnamed = header == list(numbered(header))
        self.roles: dict[str, Column] = {}
        for role, name in request.named_columns.items():
            self.roles[role] = self._named(role, name)

    def _named(self, role: str, name: str) -> Column:
        found = [column for column in self.columns if column.name == name]
        found = found or [column for column in self.columns if names.key(column.name) == names.key(name)]
        found = found or [column for place, column in enumerate(self.columns, 1) if str(place) == name]
        if not found:
            raise DataError(
                f"--{role}-column is {name!r}, and {self.source} has no such column. {self.listed()}"
            )
        return found[0]

    def take(self, role: str, candidates: Sequence[Column]) -> None:
        if candidates:
            self.roles.setdefault(role, candidates[0])

    def left(self) -> list[Column]:
        return [column for column in self.columns if column not in self.roles.values()]

    def by_name(self, role: str, fits: Callable[[Column], bool] = lambda column: True) -> list[Column]:
        found = (column for column in self.left() if column.role == role)
        return list(filter(fits, sorted(found, key=lambda column: (not column.values, column.rank))))

    def free(self, speech: bool) -> list[Column]:
        """Columns that may be a text or a label, whatever their names."""
        of_speech = ("language", "target_language", "task", "hypothesis", "channel")
        roles = (None, "audio", "text", "text_file", "label", *(() if speech else of_speech))
        return [c for c in self.left() if c.role in roles and c.texts and not c.holds_audio]

    def listed(self) -> str:
        if self.unnamed:
            firsts = (f"{c.name}: {shown(c.texts[0], 30) if c.texts else '…'}" for c in self.columns[:12])
            return f"It has no header, so its columns go by number ({', '.join(firsts)})."
        return f"Its columns are: {', '.join(shown(column.name, 40) for column in self.columns[:30])}."

    def missing(self, role: str, of_what: str, hint: str = "") -> DataError:
        if len(self.columns) == 1 and not self.in_memory:
            hint += " If that is several columns, name their separator with --delimiter."
        return DataError(
            f"{self.source} has no column {of_what}. {self.listed()} Name it with --{role}-column.{hint}"
        )

    def unclear(self, role: str, what: str, candidates: Sequence[Column], hint: str = "") -> DataError:
        either = " or ".join(f"{c.name} ({shown(c.texts[0], 30)})" for c in candidates[:5])
        return DataError(
            f"{self.source}: {what} could be column {either}. Say which with --{role}-column.{hint}"
        )


def holds_splits(column: Column, strictly: bool = False) -> bool:
    fitting = sum(splits.is_plain(text) if strictly else bool(splits.role_of(text)) for text in column.texts)
    if names.key(column.name) == "split" and (fitting or not column.values):  # the others may follow far down
        return True
    return fitting > len(column.texts) / 2
