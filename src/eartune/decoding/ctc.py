"""CTC's best path, and the words that it spells."""

import math
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean

from eartune.options import Seconds
from eartune.prediction import Word


def best_path(best: list[int], blank: int) -> list[tuple[int, int, int]]:
    """From each frame's best token, each token that is said with its first frame and the one after its last.

    TorchScript compiles this into exports.
    """
    path: list[tuple[int, int, int]] = []
    start = 0
    for end in range(1, len(best) + 1):
        if end == len(best) or best[end] != best[start]:
            if best[start] != blank:
                path.append((best[start], start, end))
            start = end
    return path


def words_of(
    path: Sequence[tuple[int, int, int]],
    scores: Sequence[float],
    pieces: Sequence[str],
    frame_seconds: Seconds | None,
) -> tuple[Word, ...]:
    """`scores` are each frame's log-probability. Words are timed given `frame_seconds`."""
    words = []
    letters = [(pieces[token], start, end) for token, start, end in path if pieces[token]]
    for is_space, group in groupby(letters, key=lambda letter: letter[0] == " "):
        if not is_space:
            text, starts, ends = zip(*group, strict=True)
            surest = (max(scores[start:end]) for start, end in zip(starts, ends, strict=True))
            span = [round(frame * frame_seconds, 3) for frame in (starts[0], ends[-1]) if frame_seconds]
            words.append(Word("".join(text), math.exp(fmean(surest)), *span))
    return tuple(words)
