"""Writing tables whose rows point into recordings, and which users go on to mend by hand."""

import csv
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from eartune.errors import DataError
from eartune.options import Seconds
from eartune.writing.atomic import explained_write
from eartune.writing.output import Output

MANIFEST, REVIEW = "manifest.csv", "doubtful.csv"
Lines = Iterable[Sequence[object]]
_UNDECODED = re.compile(r"[\ud800-\udfff]")


def address_of(audio: Path, folder: Path) -> str:
    """Relative where the two lie together, so that they can be moved together."""
    audio, folder = audio.parent.resolve() / audio.name, folder.resolve()
    address = str(audio)
    if audio.is_relative_to(folder.parent):
        relative = Path(os.path.relpath(audio, folder)).as_posix()
        address = relative if relative.startswith("../") else f"./{relative}"
    if _UNDECODED.search(address):
        raise DataError(f"The path {address!a} is not UTF-8, so no manifest can hold it. Rename it.")
    return address


def time_cell(time: Seconds) -> str:
    """Rounded down, so that no row ends after its recording."""
    return f"{math.floor(time * 1000 + 1e-3) / 1000:.3f}"


def text_cell(text: str) -> str:
    """The apostrophe keeps a spreadsheet from running it as a formula, and eartune's reader takes it off."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def write_tables(output: Output, kept: Lines, doubted: Lines) -> None:
    # Excel reads UTF-8 only behind a byte order mark, and the table of doubts is for a spreadsheet.
    with output.staged(marker=MANIFEST) as stage:
        for name, lines, encoding in ((MANIFEST, kept, "utf-8"), (REVIEW, doubted, "utf-8-sig")):
            with (
                explained_write(output.folder / name),
                (stage / name).open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
            ):
                csv.writer(file).writerows(lines)
