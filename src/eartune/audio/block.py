"""A stretch of decoded audio, as it was recorded."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eartune.audio.clip import Samples
from eartune.options import Seconds

BLOCK_FRAMES = 1 << 16


class Block(NamedTuple):
    frames: NDArray[np.float32]  # (time, channels)
    rate: int

    @property
    def seconds(self) -> Seconds:
        return len(self.frames) / self.rate


def mix_down(frames: NDArray[np.float32]) -> Samples:
    """The mean of (time, channels) over its channels."""
    channels = frames.shape[1]
    if channels == 1:
        return np.ascontiguousarray(frames[:, 0])
    # Several times faster than a reduction over so short an axis.
    total = frames[:, 0] + frames[:, 1]
    for channel in range(2, channels):
        total += frames[:, channel]
    total /= channels
    return total
