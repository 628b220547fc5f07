"""Changes to training audio that leave its words as they are."""

import soxr

from eartune.audio.clip import Samples
from eartune.options import SAMPLING_RATE

SPEEDS = (0.9, 1.0, 1.0, 1.1)  # drawn evenly, so half of the clips stay as recorded


def at_speed(samples: Samples, speed: float) -> Samples:
    """Played faster or slower, pitch and all, as on a tape."""
    if speed == 1.0:
        return samples
    return soxr.resample(samples, round(SAMPLING_RATE * speed), SAMPLING_RATE, quality="MQ")
