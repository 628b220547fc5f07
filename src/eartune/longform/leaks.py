"""A voice that leaks into another channel, as a faint copy or an echo. Heard there, it would be written twice."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eartune.audio.clip import Clip, Samples
from eartune.audio.decode import stream
from eartune.longform.sides import levels_of
from eartune.longform.silero import WINDOW
from eartune.longform.voice import in_blocks, windows_in

_FAINT_DB = 15.0  # the least by which a copy lies below the voice
_LOUD_DB = 12.0  # below a channel's loudest: the windows whose copy stands clear of the noise
_FEWEST = windows_in(1.0)  # of those, to judge by
_LONGEST_DELAY = windows_in(0.5)
_EXPLAINED = 0.75  # the most that may be left of a level's spread, once the voice's is taken from it
_MARGIN_DB = 8.0  # by which a channel's own sound exceeds the copy and the noise
_REVERBERATION, _SYLLABLE, _WORD_EDGE, _NEAR = map(windows_in, (0.15, 0.05, 0.3, 0.5))  # to either side


def without_leaks(sides: Sequence[Clip]) -> dict[Clip, Iterable[Samples]]:
    """Each channel's samples, silent where they only copy another of `sides`. Nothing is decoded until then."""
    leaks = cache(partial(_leaks, sides))
    return {clip: _Side(clip, place, leaks) for place, clip in enumerate(sides)}


@dataclass(frozen=True)
class _Side:
    clip: Clip
    place: int
    leaks: Callable[[], dict[int, np.ndarray]]

    def __iter__(self) -> Iterator[Samples]:
        leak = self.leaks().get(self.place)
        for block in in_blocks(stream(self.clip)):
            if leak is not None:
                own, leak = np.split(leak, [-(-len(block) // WINDOW)])
                block = block * ~own.repeat(WINDOW)[: len(block)]
            yield block


def _leaks(sides: Sequence[Clip]) -> dict[int, np.ndarray]:
    """For each side that has any, whether each window holds a copy and nothing of its own."""
    if len(sides) == 1:
        return {}
    levels = [20 * np.log10(levels_of(side) + 1e-6) for side in sides]
    leaks = {}
    for place, own in enumerate(levels):
        copies = [copy for other in levels if other is not own and (copy := _copy_of(other, own)) is not None]
        if copies:
            noise = np.quantile(own, 0.1)
            expected = np.maximum(_spread(np.max(copies, axis=0), _REVERBERATION), noise)
            is_own = ~_spread(own < expected + _MARGIN_DB, _SYLLABLE)
            leaks[place] = _spread(expected > noise, _NEAR) & ~_spread(is_own, _WORD_EDGE)
    return leaks


def _copy_of(voice: np.ndarray, own: np.ndarray) -> np.ndarray | None:
    """The level in dB at which `voice` sounds in `own`, if that rises and falls with it far below."""
    loud = np.flatnonzero(voice[:-_LONGEST_DELAY] > np.quantile(voice, 0.99) - _LOUD_DB)
    if len(loud) < _FEWEST:
        return None
    delay = min(range(_LONGEST_DELAY + 1), key=lambda delay: _deviation(own[loud + delay] - voice[loud]))
    heard = own[loud + delay]
    gain = np.median(heard - voice[loud])
    if gain > -_FAINT_DB or _deviation(heard - voice[loud]) >= _EXPLAINED * _deviation(heard):
        return None
    return np.pad(voice, (delay, 0), "minimum")[: len(own)] + gain


def _deviation(values: np.ndarray) -> float:
    """From the median, and by the median, so that moments in which both talk do not count."""
    return float(np.median(np.abs(values - np.median(values))))


def _spread(values: np.ndarray, reach: int) -> np.ndarray:
    return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1).max(axis=1)
