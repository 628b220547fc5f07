"""What a model heard in a whole recording, in a few bytes a frame whatever the size of its vocabulary."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eartune.longform.alignment.transcript import Speller
from eartune.longform.joining import Part
from eartune.options import Seconds

CHOICES = 4  # ids kept for each frame
MOST_COST = 6.0  # nats below the frame's best id. Models are too sure of themselves for more to mean much.


@dataclass(frozen=True)
class Frames:
    ids: NDArray[np.int32]  # (frames, CHOICES), the best first; the delimiter is counted as a blank
    costs: NDArray[np.float32]  # (frames, CHOICES)
    times: NDArray[np.float64]  # (frames,), of each one's start; long pauses have no frames
    step: Seconds
    blank: int
    wildcard: int | None = None

    @cached_property
    def onsets(self) -> NDArray[np.intp]:
        """The frame where each letter of the best path begins."""
        best = self.ids[:, 0]
        return np.flatnonzero((best != self.blank) & (np.diff(best, prepend=-1) != 0))

    @cached_property
    def letters(self) -> str:
        return "".join(map(chr, self.ids[self.onsets, 0].tolist()))

    @cached_property
    def letter_times(self) -> NDArray[np.float64]:
        return self.times[self.onsets]

    def between(self, start: Seconds, end: Seconds) -> slice:
        """Which of `letters` begin in this time."""
        return slice(*np.searchsorted(self.letter_times, [start - 1e-4, end - 1e-4]).tolist())


def frames_of(parts: Iterable[Part], speller: Speller) -> Frames:
    ids, costs = [np.zeros((0, CHOICES), np.int32)], [np.zeros((0, CHOICES), np.float32)]
    times = [np.zeros(0)]
    for part in parts:
        if (logits := speller.letter_logits(part.prediction, part.offset)) is not None:
            best = np.argsort(-logits, axis=1)[:, :CHOICES]
            scores = np.take_along_axis(logits, best, axis=1)
            ids.append(np.where(best == speller.delimiter_id, speller.blank_id, best).astype(np.int32))
            costs.append(np.minimum(scores[:, :1] - scores, MOST_COST))
            times.append(part.offset + speller.frame_seconds * np.arange(len(logits)))
    return Frames(
        np.concatenate(ids),
        np.concatenate(costs),
        np.concatenate(times),
        speller.frame_seconds,
        speller.blank_id,
        speller.wildcard_id,
    )
