"""Writing tables whose rows point into recordings, and which users go on to mend by hand."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from eartune.errors import DataError
from eartune.options import Seconds
from eartune.progress import note
from eartune.training.atomic import write_atomically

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


def write_table(path: Path, lines: Iterable[Sequence[object]], *, for_spreadsheet: bool = False) -> None:
    """An earlier table that differs from the new one is kept beside it."""
    csv.writer(text := io.StringIO()).writerows(lines)
    # Excel reads UTF-8 only behind a byte order mark.
    content = text.getvalue().encode("utf-8-sig" if for_spreadsheet else "utf-8", "backslashreplace")
    if path.is_file() and (old := path.read_bytes()) != content and len(old.splitlines()) > 1:
        names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
        write_atomically(backup := next(name for name in names if not name.exists()), old)
        note(f"The earlier {path.name} was different, and is kept as {backup}.")
    write_atomically(path, content)
