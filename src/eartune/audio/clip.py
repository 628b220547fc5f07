"""Where a piece of audio lives. Holding a clip decodes nothing."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from eartune.audio.error import no_such_channel
from eartune.options import Seconds

Samples: TypeAlias = NDArray[np.float32]  # (time,), mono, nominally within [-1, 1]


@dataclass(frozen=True, slots=True)
class FileClip:
    path: str  # absolute; the file may be missing, which the audit reports
    start: Seconds | None = None
    end: Seconds | None = None
    channel: int | None = None  # counted from 0; None mixes them all


@dataclass(frozen=True, slots=True, eq=False)
class BytesClip:
    """A whole encoded file, held in memory."""

    data: bytes
    name: str = "embedded audio"
    start: Seconds | None = None
    end: Seconds | None = None
    channel: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class ArrayClip:
    samples: Samples  # what is heard
    rate: int
    frames: NDArray[np.float32] | None = None  # (time, channels), where `samples` is a mix of several
    channel: int | None = None  # the one that `samples` was taken from


@dataclass(frozen=True, slots=True, eq=False)
class DeferredClip:
    """Audio that stays in its container (a Parquet file, a torch `Dataset`) until it is needed."""

    fetch: Callable[[], FileClip | BytesClip | ArrayClip]  # must be safe to call from any thread
    name: str
    channel: int | None = None


Clip: TypeAlias = FileClip | BytesClip | ArrayClip | DeferredClip


def fetched(clip: Clip) -> FileClip | BytesClip | ArrayClip:
    if not isinstance(clip, DeferredClip):
        return clip
    return clip.fetch() if clip.channel is None else fetched(on_channel(clip.fetch(), clip.channel))


def on_channel(clip: Clip, channel: int | None) -> Clip:
    """One channel of a clip; with None, the clip as it is. That a file lacks the channel shows when it is read."""
    if channel is None or channel == clip.channel:
        return clip
    if not isinstance(clip, ArrayClip):
        return replace(clip, channel=channel)
    frames = clip.samples[:, None] if clip.frames is None else clip.frames
    if channel >= frames.shape[1]:
        raise no_such_channel(describe(clip), channel, frames.shape[1])
    return ArrayClip(np.ascontiguousarray(frames[:, channel]), clip.rate, channel=channel)


def describe(clip: Clip) -> str:
    """The clip in a few words, to begin a sentence with."""
    if clip.channel is not None:
        return f"{describe(replace(clip, channel=None))} (channel {clip.channel})"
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
