"""What a model is fed."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

IGNORED = -100  # the label of a padded position, as transformers has it
Batch: TypeAlias = dict[str, Tensor]  # keyed as the transformers model's `forward` is


def padded_labels(rows: Sequence[Sequence[int]], padding: int = IGNORED) -> Tensor:
    # An empty row gets one position: the stock losses cannot take labels of no width.
    return pad_sequence([torch.tensor(row or [padding]) for row in rows], True, padding)
