"""The types of options' values."""

import os
from collections.abc import Iterable, Sized
from typing import NamedTuple, TypeAlias

Seconds: TypeAlias = float
PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = (
    PathLike | Iterable[object] | Sized
)  # a path, a frame, a data set or rows; or a list of these

SAMPLING_RATE = 16_000  # Hz; every supported speech model hears at this rate


class Hotword(NamedTuple):
    text: str  # a word or phrase, as the output is to spell it
    weight: float = 1.0  # multiplies the usual preference for it
