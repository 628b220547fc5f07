"""How much audio an update sees by default, and how many epochs give enough updates."""

import math

from eartune.families.base import DataSize
from eartune.options import Seconds, TrainSettings


def batch_seconds(size: DataSize) -> Seconds:
    """13 s for ten minutes of audio, 30 s for an hour and 240 s from 64 hours; never under four clips."""
    return float(math.ceil(max(min(240.0, math.sqrt(size.seconds) / 2), 4 * size.seconds / size.rows)))


def epochs_for(updates: int, size: DataSize, settings: TrainSettings) -> int:
    """The epochs that give this many updates, with the user's batch if they set one."""
    if settings.batch_size:
        per_epoch = size.rows / settings.batch_size
    else:
        per_epoch = size.seconds / (settings.batch_seconds or batch_seconds(size))
    return math.ceil(updates / max(1.0, per_epoch))
