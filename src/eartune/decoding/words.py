"""From tokens that were written at known frames to words, with their times and confidences."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from eartune.options import Seconds
from eartune.prediction import Word


class Emission(NamedTuple):
    token: int
    start: int  # frames
    end: int
    score: float  # a log-probability


def words_of(
    emissions: Iterable[Emission], pieces: Sequence[str], frame_seconds: Seconds | None
) -> tuple[Word, ...]:
    """A piece that begins with a space begins a word. Words are timed given `frame_seconds`."""
    groups: list[list[Emission]] = [[]]
    for emission in emissions:
        piece = pieces[emission.token]
        if piece[:1].isspace():
            groups.append([])
        if piece.strip():
            groups[-1].append(emission)
    words: list[Word] = []
    following = math.inf
    for group in filter(None, reversed(groups)):
        # A full stop is often written well into the pause.
        said = [each for each in group if pieces[each.token].strip(" .,?!:;¿¡")] or group
        start, end = said[0].start, min(said[-1].end, following)
        span = [round(frame * frame_seconds, 3) for frame in (start, end) if frame_seconds]
        text = "".join(pieces[each.token] for each in group).strip()
        words.append(Word(text, math.exp(fmean(each.score for each in said)), *span))
        following = start
    return tuple(reversed(words))
