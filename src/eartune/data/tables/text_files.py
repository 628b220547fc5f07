"""Cells that name the file in which a text lies."""

import os
from pathlib import Path

from eartune.data.request import Request
from eartune.data.tables.paths import PathFinder
from eartune.data.tables.table import Table, shown
from eartune.data.textfile import read_text
from eartune.data.timed import SUFFIXES, read_timed
from eartune.errors import DataError, RowError

_SUFFIXES = (".txt", ".lab", ".text", ".trn", *SUFFIXES)


class TextFiles:
    def __init__(self, table: Table, request: Request) -> None:
        self._options = request.options
        self._finders = [
            PathFinder(table.path, root) for root in dict.fromkeys((None, request.options.audio_root))
        ]

    def are_named_by(self, cells: list[object], must_exist: bool) -> bool:
        """Whether a column holds such names. A sentence may end in one too."""
        filled = [
            str(cell).strip() for cell in cells if isinstance(cell, str | os.PathLike) and str(cell).strip()
        ]
        named = [cell for cell in filled if cell.lower().endswith(_SUFFIXES)]
        if len(named) <= len(filled) / 2:
            return False
        return any(map(self._find, named[:20])) or not (must_exist or any(" " in cell for cell in named))

    def text_of(self, written: str) -> str:
        if (path := self._find(written)) is None:
            raise RowError(
                "missing_text", f"The text's file {shown(written)} does not exist.", "Correct the path."
            )
        try:
            text = read_text(path, self._options.encoding)
            timed = read_timed(path, self._options, text=text)
        except DataError as error:
            raise RowError("unreadable_text", str(error)) from error
        lines = [cue.text for cue in timed.cues] if timed else text.split("\n")
        return " ".join(filter(None, map(str.strip, lines)))

    def _find(self, written: str) -> Path | None:
        found = (finder.find(written) for finder in self._finders if finder.exists(written))
        return next((Path(path) for path in found if os.path.isfile(path)), None)  # noqa: PTH113 (never raises)
