"""Where a piece of audio lives. Holding a clip decodes nothing."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from eartune.options import Seconds

Samples: TypeAlias = NDArray[np.float32]  # (time,), mono, nominally within [-1, 1]


@dataclass(frozen=True, slots=True)
class FileClip:
    path: str  # absolute; the file may be missing, which the audit reports
    start: Seconds | None = None
    end: Seconds | None = None


@dataclass(frozen=True, slots=True, eq=False)
class BytesClip:
    """A whole encoded file, held in memory."""

    data: bytes
    name: str = "embedded audio"
    start: Seconds | None = None
    end: Seconds | None = None


@dataclass(frozen=True, slots=True, eq=False)
class ArrayClip:
    samples: Samples
    rate: int


@dataclass(frozen=True, slots=True, eq=False)
class DeferredClip:
    """Audio that stays in its container (a Parquet file, a torch `Dataset`) until it is needed."""

    fetch: Callable[[], FileClip | BytesClip | ArrayClip]  # must be safe to call from any thread
    name: str


Clip: TypeAlias = FileClip | BytesClip | ArrayClip | DeferredClip


def fetched(clip: Clip) -> FileClip | BytesClip | ArrayClip:
    return clip.fetch() if isinstance(clip, DeferredClip) else clip


def describe(clip: Clip) -> str:
    """The clip in a few words, to begin a sentence with."""
    if isinstance(clip, ArrayClip):
        return f"The array of {len(clip.samples):,} samples"
    if isinstance(clip, DeferredClip):
        return clip.name
    name = short_path(clip.path) if isinstance(clip, FileClip) else clip.name
    if not clip.start and clip.end is None:
        return name
    end = "its end" if clip.end is None else f"{clip.end:.2f} s"
    return f"{name} from {clip.start or 0:.2f} s to {end}"


def short_path(path: str) -> str:
    """Relative to the working folder, where the path lies beneath it."""
    try:
        here = os.getcwd()  # noqa: PTH109 (called for every faulty row, and pathlib is several times slower)
    except OSError:
        return path
    return path.removeprefix(here + os.sep)
