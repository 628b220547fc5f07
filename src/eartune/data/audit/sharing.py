"""Measuring a corpus in several processes, each of which decodes only its share."""

import hashlib
import zlib
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from eartune.audio.clip import ArrayClip, BytesClip, Clip, DeferredClip, FileClip, fetched
from eartune.audio.measure import Measure
from eartune.data.audit.cache import key_of
from eartune.data.audit.measuring import CHUNK_ROWS, measure_all
from eartune.data.example import Example
from eartune.errors import DataError, RowError

FETCHED_ROWS = 8  # to tell whose audio a container holds; fetching every row may cost as much as decoding it

T = TypeVar("T")


class Team(Protocol):
    """Processes that audit the same corpora in the same order."""

    @property
    def rank(self) -> int: ...

    @property
    def size(self) -> int: ...

    def on_all(self, action: Callable[[], T]) -> list[T]:
        """What `action` gives in each process, as JSON and by rank. An error in one is raised in all."""
        ...


def hold_the_same(team: Team, examples: Sequence[Example]) -> bool:
    """Whether one process's measures are good for another's rows, as far as shows without decoding."""
    return team.size > 1 and len(set(team.on_all(lambda: _outline(examples)))) == 1


def measure_together(team: Team, clips: Sequence[Clip | None]) -> Generator[Measure | RowError, None, None]:
    """What `measure_all` gives. Every process must read it to its end."""
    at_once = CHUNK_ROWS * team.size
    for start in range(0, len(clips), at_once):
        chunk = clips[start : start + at_once]
        # Neighbours stay together, since they may share a long recording's index or a Parquet row group.
        own = chunk[len(chunk) * team.rank // team.size : len(chunk) * (team.rank + 1) // team.size]
        for share in team.on_all(partial(_measured_as_json, own)):
            yield from (RowError(**each) if isinstance(each, dict) else Measure(*each) for each in share)


def _measured_as_json(clips: Sequence[Clip | None]) -> list[Any]:
    return [
        each if isinstance(each, Measure) else {"kind": each.kind, "message": each.message, "fix": each.fix}
        for each in measure_all(clips)
    ]


def _outline(examples: Sequence[Example]) -> str:
    digest, spacing = hashlib.sha256(), len(examples) // FETCHED_ROWS + 1
    for place, row in enumerate(examples):
        try:
            audio = _identity(fetched(row.audio) if row.audio and place % spacing == 0 else row.audio)
        except DataError as error:
            audio = str(error)
        digest.update(ascii((row.text, row.label_ids, row.seconds, audio)).encode())
    return digest.hexdigest()


def _identity(clip: Clip | None) -> object:
    match clip:
        case FileClip():
            return key_of(clip)
        case BytesClip():
            return zlib.crc32(clip.data), clip.start, clip.end, clip.channel
        case ArrayClip():
            return zlib.crc32(np.ascontiguousarray(clip.samples).data), clip.rate
        case DeferredClip():
            return clip.name, clip.channel
    return None
