"""A stretch of decoded audio, as it was recorded."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eartune.audio.clip import Samples
from eartune.options import Seconds

BLOCK_FRAMES = 1 << 16

# Channels cancel when their sum has less than this share of the power that unrelated channels would give.
_CANCELLED = 0.5
# The weights then. They differ in size, so that what the channels do have in phase is not cancelled in its turn.
_AGREEING, _OPPOSED = 1.5, -0.5


class Block(NamedTuple):
    frames: NDArray[np.float32]  # (time, channels)
    rate: int

    @property
    def seconds(self) -> Seconds:
        return len(self.frames) / self.rate


def mix_down(frames: NDArray[np.float32]) -> Samples:
    """The mean of (time, channels) over its channels. Where they would cancel, the inverted ones are turned over."""
    channels = frames.shape[1]
    if channels == 1 or not len(frames):
        return np.ascontiguousarray(frames[:, 0])
    if len(frames) > BLOCK_FRAMES:
        starts = range(0, len(frames), BLOCK_FRAMES)
        return np.concatenate([mix_down(frames[start : start + BLOCK_FRAMES]) for start in starts])
    products = covariance(frames)
    if products.sum() < _CANCELLED * products.trace():
        is_opposed = products[products.diagonal().argmax()] < 0
        return frames @ (np.where(is_opposed == is_opposed[0], _AGREEING, _OPPOSED) / channels).astype(
            np.float32
        )
    # Several times faster than a reduction over so short an axis.
    total = frames[:, 0] + frames[:, 1]
    for channel in range(2, channels):
        total += frames[:, channel]
    total /= channels
    return total


def covariance(frames: NDArray[np.floating]) -> NDArray[np.float64]:
    """Between the channels of (time, channels), summed over time."""
    rows = np.array(frames.T, np.float64, order="C")
    rows -= rows.mean(axis=1, keepdims=True)
    return rows @ rows.T
