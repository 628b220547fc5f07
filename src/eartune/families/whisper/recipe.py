"""Whisper's default rate, batch and epochs, by model size and amount of audio."""

import math

from eartune.families.base import DataSize, Recipe
from eartune.options import TrainSettings

TINY_WIDTH = 384
TINY_RATE = 5e-5


def whisper_recipe(width: int, size: DataSize, settings: TrainSettings) -> Recipe:
    hours = size.seconds / 3600
    # Wider models want gentler rates: 5e-5 for tiny, 1.8e-5 for small and 8e-6 for large.
    lr = TINY_RATE * min(1.0, TINY_WIDTH / width) ** 1.5
    if settings.lora:
        lr *= 10
    # About eight clips up to an hour of audio, growing with the square root to 64 at 64 hours.
    clips = 8 * min(8.0, max(1.0, math.sqrt(hours)))
    epochs = 6 if hours < 0.5 else 4 if hours < 3 else 3 if hours < 30 else 2
    return Recipe(lr=lr, epochs=epochs, batch=clips * size.seconds / size.rows)
