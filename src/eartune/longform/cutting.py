"""Cutting a stream at pauses into pieces that a model can hear at once.

Pieces never overlap, and all speech is in exactly one of them: so joining their texts can neither double a word
nor lose one. Only long stretches without speech are left out.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from eartune.audio.clip import Samples
from eartune.longform.runs import runs_of
from eartune.longform.silero import WINDOW
from eartune.longform.voice import (
    SPEECH,
    WINDOW_SECONDS,
    Activity,
    activity_of,
    detect,
    holds_speech,
    windows_in,
)
from eartune.options import SAMPLING_RATE, Seconds

LONG_PAUSE: Seconds = 3.0  # always ends a piece, and is left out: decoders invent words for silence
_MARGIN = windows_in(0.5)  # of a long pause, kept beside the speech
_SHORTEST_REST = windows_in(3.0)  # so that a recording's last words are not heard without their context
_PAUSE_SHAPE = np.bartlett(windows_in(1.0) | 1)
_LATENESS = 0.3  # what the latest cut gains over the earliest, where a full second's pause is worth 1
_WORTH_OF_A_DB = 0.01
_WORD_EDGE = windows_in(0.3)  # of a gap in the text, which the words beside it may still fill
_A_WORD = windows_in(0.3)
_PASSED_OVER: Seconds = 10.0  # the longest piece in which such speech is heard again


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    samples: Samples
    start: Seconds  # of the samples, in the recording
    speech_start: Seconds  # in the recording too
    speech_end: Seconds
    is_cut: bool = False  # False for a recording that is heard whole

    @property
    def seconds(self) -> Seconds:
        return len(self.samples) / SAMPLING_RATE


def pieces_of(blocks: Iterable[Samples], max_seconds: Seconds) -> Iterable[Piece]:
    """A recording that fits is one piece as it is, or none if it holds no speech. A longer one is cut lazily."""
    rest, held, size = iter(blocks), [], 0
    for block in rest:
        held.append(block)
        size += len(block)
        if size > max_seconds * SAMPLING_RATE:
            return cut(chain(held, rest), max_seconds)
    if not size:
        return []
    samples = np.concatenate(held)
    return [Piece(samples, 0.0, 0.0, size / SAMPLING_RATE)] if holds_speech(samples) else []


def cut(
    blocks: Iterable[Samples], max_seconds: Seconds, start: Seconds = 0.0, pause: Seconds = LONG_PAUSE
) -> Iterator[Piece]:
    limit, long_pause = max(2, windows_in(max_seconds)), windows_in(pause)
    stream = detect(blocks)
    held = Activity(*(np.zeros(0, np.float32) for _ in Activity._fields))
    position = 0  # of `held` in the stream, in windows
    while True:
        while len(held.speech) < limit + max(long_pause, _SHORTEST_REST) and (more := next(stream, None)):
            held = Activity(*(np.concatenate(pair) for pair in zip(held, more, strict=True)))
        if not len(held.speech):
            return
        taken = _unwanted(held, long_pause) or _piece_length(held, limit, long_pause)
        spoken = np.flatnonzero(held.speech[:taken] >= SPEECH)
        if len(spoken):
            samples = held.samples[: taken * WINDOW].copy()
            begins = start + position * WINDOW_SECONDS
            lasts = min(int(spoken[-1] + 1) * WINDOW_SECONDS, len(samples) / SAMPLING_RATE)
            # Silero hears a word's start a window or two late.
            waits = max(0, int(spoken[0]) - 2) * WINDOW_SECONDS
            yield Piece(samples, begins, begins + waits, begins + lasts, is_cut=True)
        held = Activity(held.samples[taken * WINDOW :], held.speech[taken:], held.level[taken:])
        position += taken


def around_missed_speech(piece: Piece, gaps: Iterable[tuple[Seconds, Seconds]]) -> list[Piece]:
    """The piece in parts, so that speech in the `gaps` of its text is heard by itself. None if they hold none."""
    speech = activity_of(piece.samples).speech
    edges = [0]
    for start, end in gaps:
        first = windows_in(start) + _WORD_EDGE * (start > 0)
        last = windows_in(end) - _WORD_EDGE if end < piece.seconds else len(speech)
        if (speech[first:last] >= SPEECH).sum() >= _A_WORD:
            edges += [first, last]
    return [
        part
        for place, (first, last) in enumerate(pairwise([*edges, len(speech)] if edges[1:] else []))
        if first < last
        for part in cut(
            [piece.samples[first * WINDOW : last * WINDOW]],
            _PASSED_OVER if place % 2 else piece.seconds,
            piece.start + first * WINDOW_SECONDS,
        )
    ]


def _unwanted(held: Activity, long_pause: int) -> int:
    """How many windows at the front belong to a long pause."""
    spoken = np.flatnonzero(held.speech >= SPEECH)
    pause = int(spoken[0]) if len(spoken) else len(held.speech)
    return pause - _MARGIN if pause > max(long_pause // 2, _MARGIN) else 0


def _piece_length(held: Activity, limit: int, long_pause: int) -> int:
    size = len(held.speech)
    for start, end in runs_of(held.speech < SPEECH):
        if end - start >= long_pause and start + _MARGIN <= limit:
            return start + _MARGIN
    if size <= limit:
        return size
    earliest = limit // 2
    latest = max(earliest, min(limit, size - _SHORTEST_REST))
    # The middle of the longest pause wins; where there is none, the quietest moment does.
    level = np.maximum(held.level - held.level.max(), -50)
    cost = (
        held.speech
        + _smoothed(held.speech, _PAUSE_SHAPE)
        + _WORTH_OF_A_DB * _smoothed(level, np.ones(4))
        - _LATENESS * np.arange(size) / (limit - earliest)
    )
    return earliest + int(cost[earliest : latest + 1].argmin())


def _smoothed(values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    padded = np.pad(values, (len(shape) // 2, (len(shape) - 1) // 2), "edge")
    return np.convolve(padded, shape / shape.sum(), "valid")
