"""Any clip as 16 kHz mono samples. Both functions may be called from several threads at once."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import soxr

from eartune.audio import limits
from eartune.audio.block import Block, mix_down
from eartune.audio.clip import Clip, Samples
from eartune.audio.recorded import recorded_blocks
from eartune.options import SAMPLING_RATE


def load(clip: Clip) -> Samples:
    """The whole clip, in an array of its own. A segment is reached by seeking."""
    return np.concatenate(list(_resampled(recorded_blocks(clip, limits.MAX_LOADED_SECONDS))))


def stream(clip: Clip) -> Iterator[Samples]:
    """The samples that `load` gives, a few seconds at a time and in constant memory."""
    return (samples for samples in _resampled(recorded_blocks(clip)) if len(samples))


def _resampled(blocks: Iterator[Block]) -> Iterator[Samples]:
    for rate, run in groupby(blocks, key=lambda block: block.rate):
        mono = (mix_down(block.frames) for block in run)
        if rate == SAMPLING_RATE:
            yield from mono
        else:
            resampler = soxr.ResampleStream(rate, SAMPLING_RATE, 1, dtype="float32")
            yield from map(resampler.resample_chunk, mono)
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
