"""The types of options' values."""

import os
from collections.abc import Iterable, Sized
from typing import TypeAlias

Seconds: TypeAlias = float
PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = (
    PathLike | Iterable[object] | Sized
)  # a path, a frame, a data set or rows; or a list of these

SAMPLING_RATE = 16_000  # Hz; every supported speech model hears at this rate
