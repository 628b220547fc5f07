"""What layouts share: saying that a corpus lies in parts, and looking through folders."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from eartune.audio.channels import count_channels
from eartune.audio.clip import FileClip
from eartune.data.request import Request
from eartune.data.tables.formats import TABLE_SUFFIXES, table_suffix
from eartune.data.tables.paths import AUDIO_SUFFIXES
from eartune.data.textfile import TextFile
from eartune.errors import DataError

NOT_DATA = re.compile(r"(readme|licen[cs]e|copying|notes?|requirements|dataset_infos?|changelog)\b", re.I)
_CLUTTER = ("__MACOSX", "__pycache__", "node_modules")


@dataclass(frozen=True)
class Parts:
    """Files or folders that are each read in their own layout."""

    splits: dict[str, list[Path]]  # under "" where the corpus has no splits
    layout: str | None = None  # None: the parts' own


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _CLUTTER


def subfolders(folder: Path) -> list[Path]:
    return _entries(folder, folders=True)


def files_in(folder: Path) -> list[Path]:
    return _entries(folder, folders=False)


def tables_in(folder: Path) -> list[Path]:
    """Files named as tables are, the preferred formats first."""
    tables = [path for path in files_in(folder) if table_suffix(path) in TABLE_SUFFIXES]
    return sorted(tables, key=lambda path: TABLE_SUFFIXES.index(table_suffix(path)))


def data_tables_in(folder: Path) -> list[Path]:
    return [table for table in tables_in(folder) if not NOT_DATA.match(table.name)]


def recording_beside(table: Path) -> Path | None:
    """The one with the table's name, in the preferred format."""
    named = (
        table.absolute().with_suffix(form) for suffix in AUDIO_SUFFIXES for form in (suffix, suffix.upper())
    )
    return next(filter(os.path.isfile, named), None)


def table_stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem.lower()


def _entries(folder: Path, folders: bool) -> list[Path]:
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if _is_visible(entry.name) and entry.is_dir() == folders]
    return [folder / name for name in sorted(names)]


def walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names, in order. Links are followed, but never in a circle."""
    seen = set()
    for folder, inner, files in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(filter(_is_visible, inner))
        yield Path(folder), sorted(filter(_is_visible, files))


def channel_in(path: str, channel: int | None) -> int | None:
    """For formats that name a side even of a recording that holds only that one."""
    try:
        return None if channel is None or count_channels(FileClip(path, 0.0, 0.01)) == 1 else channel
    except DataError:  # the audit says what is wrong with the file
        return channel


def keyed_lines(path: Path, request: Request) -> Iterator[tuple[int, str, str]]:
    """Of each line that is not empty: its number, the name that begins it, and the rest."""
    for line, text in TextFile(path, request.options.encoding).lines():
        if words := text.split(None, 1):
            yield line, words[0], "".join(words[1:]).strip()
