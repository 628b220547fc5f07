"""Which channel of a call speaks when."""

import numpy as np

from eartune.audio.channels import chosen_channels
from eartune.audio.clip import Clip
from eartune.audio.decode import stream
from eartune.longform.silero import WINDOW
from eartune.longform.voice import in_blocks, windows_in
from eartune.options import Seconds

_MOST_GAIN = 10.0  # evens out a quiet line, and leaves a dead one's hiss below the other's speech


class Sides:
    def __init__(self, clip: Clip) -> None:
        levels = np.stack([levels_of(side) for side in chosen_channels(clip, "each")])  # (channels, windows)
        loud = np.quantile(levels, 0.99, axis=1, keepdims=True)
        self._levels = levels / np.maximum(loud, loud.max() / _MOST_GAIN + 1e-9)

    def loudness(self, start: Seconds, end: Seconds) -> np.ndarray:
        """Of each channel, summed over this time."""
        return self._levels[:, windows_in(max(start, 0)) : windows_in(end) + 1].sum(axis=1)

    def speaking(self, start: Seconds, end: Seconds) -> int:
        return int(self.loudness(start, end).argmax())


def levels_of(clip: Clip) -> np.ndarray:
    """The amplitude in each window."""
    whole = (np.pad(block, (0, -len(block) % WINDOW)) for block in in_blocks(stream(clip)))
    return np.concatenate([block.reshape(-1, WINDOW).std(axis=1) for block in whole])
