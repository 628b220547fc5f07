"""What a training unit teaches: its tokens, and the stretches of its audio that are hidden."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from eartune.data.plan import Unit
from eartune.errors import DataError
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.windows import FRAME, FULL_WINDOW
from eartune.models.transfer import to_device

MASKED_SHARE = 0.05
MASK_FRAMES = 10  # a tenth of a second: less than a syllable, so that the word can still be told
FEATURE_FRAMES_PER_SECOND = 2 / FRAME


def target_tokens(unit: Unit, prompts: Prompts) -> list[int]:
    """From the start token to the end token."""
    tokens = prompts.prefix_of(unit.example, timestamps=unit.starts is not None)
    texts = prompts.spell_in_turn([example.text for example in unit.examples])
    for place, (example, text) in enumerate(zip(unit.examples, texts, strict=True)):
        if unit.starts is None:
            tokens += text
        elif text:
            start = unit.starts[place]
            end = min(start + (example.seconds or 0.0), FULL_WINDOW)
            first, last = (prompts.first_timestamp + round(time / FRAME) for time in (start, end))
            tokens += [first, *text, last]
    if len(tokens) >= prompts.max_tokens:
        raise DataError(
            f"{unit.example.where}  The text is {len(tokens) + 1} tokens with its prefix, and Whisper takes "
            f"{prompts.max_tokens}. Cut the clip with `eartune segment`."
        )
    return [*tokens, prompts.end]


def mask_time(features: Tensor, units: Sequence[Unit]) -> Tensor:
    """Zero short stretches of each row's speech in (rows, mel bins, frames), as its own seed decides."""
    hidden = np.zeros((len(units), 1, features.shape[2]), bool)
    for row, unit in zip(hidden, units, strict=True):
        frames = int(unit.length * FEATURE_FRAMES_PER_SECOND)
        if unit.noise_seed is not None and frames > 4 * MASK_FRAMES:
            rng = np.random.default_rng(unit.noise_seed)
            count = int(frames * MASKED_SHARE / MASK_FRAMES + rng.random())
            for start in rng.integers(0, frames - MASK_FRAMES, count):
                row[:, start : start + MASK_FRAMES] = True
    if not hidden.any():
        return features
    return features.masked_fill(to_device(torch.from_numpy(hidden), features.device), 0.0)
