"""What `transcribe` is given, as a list of recordings."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from eartune.audio.clip import Clip, DeferredClip, describe, fetched
from eartune.audio.shapes import MAX_TRAILING_CHANNELS, to_clip
from eartune.audio.stated import stated
from eartune.data.tables.paths import AUDIO_SUFFIXES
from eartune.data.tables.values import is_blank
from eartune.errors import DataError
from eartune.options import PathLike, Seconds
from eartune.paths import expanded, is_folder
from eartune.progress import warn

# Only for choosing among a folder's files. A file that is named is read by its content.
MEDIA_SUFFIXES = frozenset((*AUDIO_SUFFIXES, ".flv", ".m4v", ".mpeg", ".mpg", ".ogv", ".wmv"))
_CELLS_JUDGED = 1000  # an empty cell looks like a number, since pandas makes it NaN


@dataclass(frozen=True)
class Recording:
    clip: Clip
    name: str  # as the user gave it
    place: Path  # what its outputs are named after, relative to their folder


def is_several(audio: object) -> bool:
    """Whether this is a folder or a collection of recordings, and not one recording's samples or channels."""
    if isinstance(audio, str | os.PathLike):
        return is_folder(expanded(audio))
    if not isinstance(audio, list | tuple):
        return not hasattr(audio, "read") and (isinstance(audio, Iterator) or _is_column(audio))
    if not audio:
        return True
    if any(map(_is_number, audio[:2])):  # samples, or samples with their rate
        return False
    first = audio[0]
    if isinstance(first, str | os.PathLike | bytes | Mapping):
        return True
    if isinstance(first, list) and first and _is_number(first[0]):
        return False
    if isinstance(first, tuple):
        return not all(map(_is_number, first))
    return not isinstance(first, Sized) or len(first) > MAX_TRAILING_CHANNELS or getattr(first, "ndim", 1) > 1


def recordings_of(audio: Any, sampling_rate: int | None) -> list[Recording]:
    recordings = []
    is_collection = is_several(audio) and not isinstance(audio, str | os.PathLike)
    for given in _items(audio) if is_collection else [audio]:
        if is_collection and is_blank(given):
            recordings.append(Recording(_file_clip(""), "", Path("audio")))
        elif not isinstance(given, str | os.PathLike):
            clip = to_clip(given, sampling_rate)
            recordings.append(Recording(clip, describe(clip), Path("audio")))
        elif is_folder(folder := expanded(given)):
            recordings += [
                Recording(to_clip(path), str(path), path.relative_to(folder)) for path in _media_in(folder)
            ]
        else:
            recordings.append(Recording(_file_clip(given), os.fspath(given), Path(Path(given).name)))
    return recordings


def stated_seconds(clip: Clip | None) -> Seconds | None:
    """As the header has it, which is good enough for a progress bar."""
    return stated(clip).seconds


def _file_clip(path: PathLike) -> Clip:
    try:
        return to_clip(path)
    except DataError:
        # A web address, for one. It fails again in its turn, and so does not stop the others.
        return DeferredClip(lambda: fetched(to_clip(path)), os.fspath(path))


def _media_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in _files_in(folder, ()) if path.suffix.lower() in MEDIA_SUFFIXES)
    if not paths:
        raise DataError(
            f"{folder} holds no audio or video files. Name files with unusual endings one by one."
        )
    return paths


def _files_in(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Hidden ones aside. Links to folders are followed, unless they lead back up."""
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above):
        return
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        warn(f"{folder} cannot be listed, so its recordings are left out: {error.strerror}.")
        return
    for path in paths:
        yield from _files_in(path, (*above, real)) if is_folder(path) else [path]


def _is_column(audio: Any) -> bool:
    """Of a data frame or a data set, or any other collection whose items are whole recordings."""
    if hasattr(audio, "columns") or hasattr(audio, "column_names"):
        raise DataError("This is a whole table. Give its column of audio, as in table['audio'].")
    is_numeric = getattr(getattr(audio, "dtype", None), "kind", "O") in "fiucb"
    if (
        is_numeric
        or isinstance(audio, bytes | bytearray | memoryview | Mapping)
        or not isinstance(audio, Iterable)
    ):
        return False
    first = list(islice(_items(audio), _CELLS_JUDGED)) if getattr(audio, "ndim", 1) == 1 else [0]
    return not first or not all(map(_is_number, first))


def _items(collection: Iterable[Any]) -> Iterator[Any]:
    return (item.as_py() if hasattr(item, "as_py") else item for item in collection)  # Arrow wraps each value


def _is_number(value: object) -> bool:
    is_scalar = getattr(value, "ndim", None) == 0 and not isinstance(value, str)  # NumPy has strings too
    return is_scalar or isinstance(value, int | float)
