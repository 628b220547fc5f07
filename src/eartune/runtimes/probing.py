"""The source's side of a probe, which gets logits out of a runtime that otherwise gives only text."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from eartune.families.exportable import DETECT, WhisperCheckpoint
from eartune.families.predictor import Input

Logits: TypeAlias = tuple[NDArray[np.float32], NDArray[np.float32]]  # the source's and the export's

TEXT_TOKENS = 16


def padded_to_window(exportable: WhisperCheckpoint, item: Input) -> Tensor:
    """(1, samples)."""
    clip = torch.tensor(item.samples)[None]
    window = next(window for longest, window in exportable.rules.windows if clip.shape[1] <= longest)
    return functional.pad(clip, (0, window - clip.shape[1]))


def tokens_of(exportable: WhisperCheckpoint, item: Input) -> list[int]:
    """The prefix, and the beginning of the row's text."""
    rules = exportable.rules
    prefix = [rules.languages[0] if token == DETECT else token for token in rules.prefix]
    return [*prefix, *exportable.spell(item.example.text)[:TEXT_TOKENS]]


def steps_along(exportable: WhisperCheckpoint, features: Tensor, steps: Sequence[Tensor]) -> Tensor:
    """(steps, vocabulary) logits, where each step is given (1, new) tokens."""
    memory = exportable.after_spectrogram(features)
    past, frames, found = [tensor[:, :, :0] for tensor in memory], torch.tensor([memory[0].shape[2]]), []
    for tokens in steps:
        logits, *past = exportable.step(tokens, past, memory, frames)
        found.append(logits)
    return torch.cat(found)
