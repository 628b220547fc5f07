"""Rows that arrive a few at a time, as a collator gets them."""

from collections.abc import Sequence
from dataclasses import replace

from eartune.audio.channels import channel_choice, chosen_channels
from eartune.data.example import Example, Problem
from eartune.data.objects import as_row, table_of_object
from eartune.data.request import Modality, Request
from eartune.data.tables.row_reader import RowReader
from eartune.errors import DataError, OptionError, RowError
from eartune.options import DataOptions


class RowConverter:
    """Chooses the columns once, from the first rows. Targets are optional. It can be pickled."""

    def __init__(self, first_rows: Sequence[object], options: DataOptions, modality: Modality | None) -> None:
        self._channel = channel_choice(options.channel)
        if self._channel == "each":
            raise OptionError(
                "A collator makes one example of each row, so channel cannot be each. Give a number."
            )
        optional = Request(options, modality, need_target=False)
        try:  # only a target that is needed is looked for by content
            self._reader = RowReader(table_of_object(list(first_rows)), replace(optional, need_target=True))
        except DataError:
            self._reader = RowReader(table_of_object(list(first_rows)), optional)
        self._reader.request, self._reader.table.name = optional, "batch"
        self._reader.table.rows = iter(())
        self.columns = self._reader.columns

    def __call__(self, item: object, line: int = 0) -> Example | Problem:
        try:
            found = self._reader.convert(line, as_row(item))
            if isinstance(found, Example) and found.audio is not None and self._channel is not None:
                return replace(found, audio=chosen_channels(found.audio, self._channel)[0])
            return found
        except RowError as error:
            return Problem.of(error, self._reader.table.name, line)
