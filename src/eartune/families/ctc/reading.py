"""From a clip's frames to its words, by the best path."""

import math
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from eartune.options import Seconds
from eartune.prediction import Word


class _Letter(NamedTuple):
    piece: str
    score: float  # the log-probability of its surest frame
    start: int  # frames
    end: int


def read_words(
    best: Sequence[int], scores: Sequence[float], pieces: Sequence[str], frame_seconds: Seconds | None
) -> tuple[Word, ...]:
    """`best` and `scores` are each frame's id and log-probability. Words are timed given `frame_seconds`."""
    letters, start = [], 0
    for number, run in groupby(best):
        end = start + len(list(run))
        if pieces[number]:
            letters.append(_Letter(pieces[number], max(scores[start:end]), start, end))
        start = end
    return tuple(
        _word(list(group), frame_seconds)
        for is_space, group in groupby(letters, key=lambda letter: letter.piece == " ")
        if not is_space
    )


def read_ids(best: Sequence[int], pieces: Sequence[str], blank_id: int) -> list[int]:
    """The path's letters, with a blank between equal ones: BOOK survives being collapsed once more."""
    ids: list[int] = []
    for number, _ in groupby(best):
        if pieces[number]:
            ids += [blank_id, number] if ids[-1:] == [number] else [number]
    return ids


def _word(letters: list[_Letter], frame_seconds: Seconds | None) -> Word:
    text = "".join(letter.piece for letter in letters)
    confidence = math.exp(fmean(letter.score for letter in letters))
    if frame_seconds is None:
        return Word(text, confidence)
    start, end = (round(frame * frame_seconds, 3) for frame in (letters[0].start, letters[-1].end))
    return Word(text, confidence, start, end)
