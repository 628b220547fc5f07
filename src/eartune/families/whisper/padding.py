"""Cached padding: what stands in for the silence between a clip's window and 30 s.

Whisper's attention has learnt to rest on its padding, most of which hardly depends on the clip. So a sample of
those positions is kept, and every attention over the audio sees them before the clip's own frames. Each has
the log of the number of positions that it stands for added to its score.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

POSITIONS = 1500  # of the stock window
# The convolutions notice where a window ends. So its last frames are no keys, unless it is the stock window.
EDGE_FRAMES = 2


class Padding(NamedTuple):
    positions: Tensor  # (kept,): the cached ones, then the live ones, which are computed with each clip
    log_weights: Tensor  # (kept,)
    states: (
        Tensor  # (layers + 1, cached, width): each layer's input after its norm, then the encoder's output
    )

    @classmethod
    def of(cls, tensors: Mapping[str, Tensor]) -> "Padding | None":
        """No tensors stand for a model that must hear 30 s."""
        return cls(**tensors) if tensors else None

    @property
    def live_positions(self) -> Tensor:
        return self.positions[self.states.shape[1] :]

    def to(self, device: torch.device) -> "Padding":
        return Padding(*(part.to(device) for part in self))

    def bias(self, windows: Tensor, frames: int) -> Tensor:
        """(rows, 1, 1, kept + frames) for attention scores, given the frames in each row's own window.

        A kept position inside the window is masked, as is a frame beyond it: so a row ignores its batch.
        """
        own = torch.where(windows < POSITIONS, windows - EDGE_FRAMES, windows)[:, None]
        kept = torch.where(self.positions >= own, self.log_weights, -math.inf)
        clip = torch.where(torch.arange(frames, device=own.device) < own, 0.0, -math.inf)
        return torch.cat([kept, clip], 1)[:, None, None]


class Encoded(NamedTuple):
    states: Tensor  # (rows, live + frames, width)
    cached: Tensor | None = None  # (cached, width), which comes before the states of every row
    bias: Tensor | None = None  # see `Padding.bias`

    def row(self, row: int) -> "Encoded":
        bias = None if self.bias is None else self.bias[row : row + 1]
        return Encoded(self.states[row : row + 1], self.cached, bias)
