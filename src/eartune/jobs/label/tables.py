"""manifest.csv and doubtful.csv."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from eartune.errors import OptionError
from eartune.jobs.label.doubts import Row
from eartune.jobs.label.listener import Listener
from eartune.jobs.row_tables import MANIFEST, REVIEW, text_cell, time_cell, write_tables
from eartune.report.wording import short_name
from eartune.writing.output import Output


def require_own(folder: Path) -> None:
    """Loosely, since a spreadsheet saves a corrected table with its own separators and encoding."""
    for path in (folder / MANIFEST, folder / REVIEW):
        header = b""
        if path.is_file():
            with path.open("rb") as file:
                header = file.readline(1000).replace(b"\0", b"")
        if os.path.lexists(path) and not (b"confidence" in header and b"labelled_by" in header):
            raise OptionError(
                f"{path} is not a table that `label` wrote, so it is not overwritten. Choose another --out; "
                "`eartune train` takes several manifests."
            )


def write_rows(folder: Path, rows: Sequence[Row], addresses: Sequence[str], labeller: Listener) -> None:
    """Both begin with the same columns, and `train` reads either."""
    columns = ["audio", "start", "end", "text", "confidence", "labelled_by"]
    columns += ["channel"] * any(row.stretch.channel is not None for row in rows)
    columns += ["language"] * any(row.heard.language for row in rows) + ["task"] * labeller.translates
    name = text_cell(short_name(labeller.name))

    def lines(names: list[str], *, doubted: bool) -> Iterator[list[object]]:
        yield [*names]
        for row in (row for row in rows if bool(row.doubt) == doubted):
            cells = {
                "audio": addresses[row.stretch.recording],
                "start": time_cell(row.stretch.start),
                "end": time_cell(row.stretch.end),
                "text": text_cell(row.heard.text),
                "confidence": row.heard.confidence,
                "labelled_by": name,
                "channel": row.stretch.channel,
                "language": row.heard.language,
                "task": "translate",
                "doubt": row.doubt,
                "second_opinion": row.second and text_cell(row.second.text),
            }
            yield [cells[column] for column in names]

    added = ["doubt"] + ["second_opinion"] * any(row.second for row in rows)
    write_tables(Output(folder, "label"), lines(columns, doubted=False), lines(columns + added, doubted=True))
