"""Speech far below the loudest in its piece. A model takes it for background, and hears it when it is alone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rapidfuzz import fuzz, utils

from eartune.longform.cutting import Piece
from eartune.longform.runs import runs_of
from eartune.longform.silero import WINDOW
from eartune.longform.voice import WINDOW_SECONDS, activity_of, windows_in

_BELOW_DB = 15.0  # the loudest syllable
# One stressed word can be as far above its sentence, so the usual vowels must differ too.
_VOWELS, _DROP_DB = 90, 16.0  # a percentile of the level
_SHORTEST = windows_in(1.2)
_EDGE, _SETTLING = (
    windows_in(0.55),
    windows_in(0.15),
)  # in which the loud word beside it fades, and then its echo
_SURE, _FEWEST = 0.8, windows_in(0.6)  # the probability of speech, and in how many windows
_FOUND = 80  # percent of a text


def by_loudness(piece: Piece) -> list[tuple[Piece, bool]]:
    """The piece in parts, each with whether it is quiet speech, which is made as loud as the rest. Mostly none."""
    count = len(piece.samples) // WINDOW
    if count <= _SHORTEST:
        return []
    power = piece.samples[: count * WINDOW].reshape(count, WINDOW).var(axis=1) + 1e-12
    # A median, so that a click is no syllable.
    level = np.median(sliding_window_view(np.pad(10 * np.log10(power), 2, "reflect"), 5), axis=1)
    stretches = list(_quiet_stretches(level))
    loud = np.delete(level, [at for stretch in stretches for at in range(*stretch)])
    gains = {}
    for first, last in stretches:
        drop = float(np.percentile(loud, _VOWELS) - np.percentile(level[first:last], _VOWELS))
        samples = piece.samples[first * WINDOW : last * WINDOW]
        if drop >= _DROP_DB and (activity_of(samples).speech >= _SURE).sum() >= _FEWEST:
            gains[first, last] = 10 ** (min(drop, float(level.max() - level[first:last].max())) / 20)
    edges = sorted({0, count, *(edge for stretch in gains for edge in stretch)}) if gains else []
    return [
        (_part(piece, *stretch, gains.get(stretch, 1.0)), stretch in gains) for stretch in pairwise(edges)
    ]


def is_missing(text: str, whole: str) -> bool:
    return bool(text) and fuzz.partial_ratio(text, whole, processor=utils.default_process) < _FOUND


def _quiet_stretches(level: np.ndarray) -> Iterator[tuple[int, int]]:
    for start, end in runs_of(level < level.max() - _BELOW_DB):
        if end - start >= _SHORTEST:
            own = level[start:end]
            yield start and start + _first_pause(own), end - (end < len(level)) * _first_pause(own[::-1])


def _first_pause(level: np.ndarray) -> int:
    """Where the loud word before has faded; if no pause follows it, the quietest moment near it."""
    near = level[:_EDGE]
    first = int((near <= max(near.min(), np.percentile(level, _VOWELS) - _BELOW_DB)).argmax())
    return first + int(near[first : first + _SETTLING].argmin())


def _part(piece: Piece, first: int, last: int, gain: float) -> Piece:
    is_last = last == len(piece.samples) // WINDOW
    samples = piece.samples[first * WINDOW : None if is_last else last * WINDOW] * np.float32(gain)
    part = replace(piece, samples=samples, start=piece.start + first * WINDOW_SECONDS, is_cut=True)
    end = part.start + part.seconds
    spoken = np.clip([piece.speech_start, piece.speech_end], part.start, end).tolist()
    return replace(part, speech_start=spoken[0], speech_end=spoken[1])
