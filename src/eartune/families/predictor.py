"""What the prediction path needs from a model, whether it runs in transformers or in an export's runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from eartune.audio.clip import Samples
from eartune.data.example import Example, Label, Problem
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction


@dataclass(frozen=True)
class Traits:
    family: str
    modality: Literal["speech", "text"]
    max_seconds: Seconds = 30.0  # longer audio is cut at pauses before it is predicted
    min_seconds: Seconds = 0.0  # shorter audio gives the model no frame at all
    labels: tuple[Label, ...] = ()  # a classifier's classes, in the order of its logits
    language: str | None = None  # what the model was trained for, if it was only one
    task: str | None = None
    times_words: bool = False


class Input(NamedTuple):
    example: Example
    samples: Samples | None  # at 16 kHz; None for text


class Predictor(Protocol):
    @property
    def traits(self) -> Traits: ...

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        """One prediction for each input, in order, and the same whatever else is in the batch."""
        ...

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        """Why this example cannot be predicted. Long audio is no fault: it is cut first."""
        ...
