"""The encoder-decoder's default rate, batch and epochs."""

import math

from eartune.families.base import DataSize, Recipe
from eartune.families.schedule import batch_seconds, epochs_for
from eartune.options import TrainSettings

BASE_WEIGHTS = 250e6  # wav2vec2-base with bert-base
BASE_RATE = 1e-4
LORA_RATE_FACTOR = 3  # less than usual, because new cross-attention trains in full at the same rate


def encoder_decoder_recipe(weights: int, is_new: bool, size: DataSize, settings: TrainSettings) -> Recipe:
    lr = BASE_RATE * min(1.0, math.sqrt(BASE_WEIGHTS / weights))
    if not is_new:
        lr /= 3
    if settings.lora:
        lr *= LORA_RATE_FACTOR
    if is_new:
        # Cross-attention takes thousands of updates to find its alignment, but little audio is soon known
        # by heart: ten minutes get at most 22 epochs, and an hour 39.
        by_heart = round(10 * (size.seconds / 60) ** (1 / 3))
        epochs = max(10, min(by_heart, epochs_for(5000, size, settings)))
    else:
        epochs = min(6, max(3, epochs_for(400, size, settings)))
    return Recipe(lr, epochs, batch_seconds(size))
