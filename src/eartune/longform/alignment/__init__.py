"""Forced alignment of a whole transcript: anchors first, then the best path between each two."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from eartune.longform.alignment.anchors import Anchor, find_anchors
from eartune.longform.alignment.frames import Frames
from eartune.longform.alignment.transcript import Token
from eartune.longform.alignment.viterbi import align_stretch
from eartune.options import Seconds

# A longer stretch without an anchor is unrelated in its middle. Aligning only its ends bounds the memory.
MOST_FRAMES = 4500
MOST_LETTERS = 1500


def align(tokens: Sequence[Token], frames: Frames) -> list[tuple[Seconds, Seconds] | None]:
    """When each token was said. None for one that was not, and for one that has no spelling."""
    times: list[tuple[Seconds, Seconds] | None] = [None] * len(tokens)
    anchors = [Anchor(0, 0), *find_anchors(tokens, frames), Anchor(len(tokens), len(frames.times))]
    for first, last in pairwise(anchors):
        spelt = np.array([at for at in range(first.token, last.token) if tokens[at].letters], np.intp)
        if not len(spelt):
            continue
        before = np.cumsum([len(tokens[at].letters) for at in spelt])
        spelt = spelt[_near_an_end(before, MOST_LETTERS)]
        chosen = np.arange(first.frame, last.frame)
        chosen = chosen[_near_an_end(chosen - first.frame, MOST_FRAMES)]
        open_before = np.diff([first.token - 1, *spelt, last.token]) > 1
        spans = align_stretch([tokens[at].letters for at in spelt], open_before.tolist(), frames, chosen)
        for at, span in zip(spelt, spans, strict=True):
            # Forcing a very short word into a pause costs less than skipping it, and proves nothing.
            if span and (frames.ids[span[0] : span[1] + 1, 0] != frames.blank).any():
                times[at] = float(frames.times[span[0]]), float(frames.times[span[1]]) + frames.step
    return times


def _near_an_end(positions: np.ndarray, most: int) -> np.ndarray:
    return (positions <= most // 2) | (positions >= positions.max(initial=0) - most // 2)
