"""What a model made of one input."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eartune.options import Seconds


@dataclass(frozen=True, slots=True)
class Word:
    word: str
    confidence: float  # 0 to 1
    start: Seconds | None = None  # from the start of the input; set when `DecodeOptions.words` asks
    end: Seconds | None = None


@dataclass(frozen=True, slots=True)
class Prediction:
    text: str = ""
    words: tuple[Word, ...] = ()  # empty where the runtime gives no confidences
    language: str | None = None
    stopped: Literal["loop", "length"] | None = None  # the guard that ended decoding, if one did
    # From a model that can pass over speech, the stretches in which it wrote nothing: each a start and an end.
    gaps: tuple[tuple[Seconds, Seconds], ...] = ()
    probabilities: tuple[float, ...] = ()  # a classifier's, in the order of `Traits.labels`
    # With `DecodeOptions.logits`, the text as the model's labels would hold it.
    tokens: tuple[int, ...] = ()
    # Likewise: (classes,) for a classifier, (frames, vocabulary) for CTC and for a transducer that has written nothing,
    # and for a decoder (vocabulary,) at its first free step, before any token is suppressed.
    logits: NDArray[np.float32] | None = None
