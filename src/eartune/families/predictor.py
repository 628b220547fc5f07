"""What the prediction path needs from a model, whether it runs in transformers or in an export's runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from eartune.audio.clip import Samples
from eartune.data.example import Example, Label, Problem
from eartune.options import SAMPLING_RATE, DecodeOptions, Seconds
from eartune.prediction import Prediction

if TYPE_CHECKING:
    from eartune.families.reader import Reader
    from eartune.models.own_ngrams import OwnNgrams


@dataclass(frozen=True)
class Traits:
    """Stored in exports and in a run's cache."""

    family: str
    modality: Literal["speech", "text"]  # of the input
    max_seconds: Seconds = 30.0  # longer audio is cut at pauses before it is predicted
    min_seconds: Seconds = 0.0  # shorter audio gives the model no frame at all
    labels: tuple[Label, ...] = ()  # a classifier's classes, in the order of its logits
    language: str | None = None  # what the model was trained for, if it was only one
    task: str | None = None
    times_words: bool = False

    @property
    def classifies(self) -> bool:
        """Whether the output is a class, and not a transcript."""
        return bool(self.labels)

    # The abilities that options need. They are derived, because the fields above are stored.

    @property
    def hears(self) -> bool:
        return self.modality == "speech"

    @property
    def reads_text(self) -> bool:
        return self.modality == "text"

    @property
    def translates(self) -> bool:
        return self.task is not None

    @property
    def has_windows(self) -> bool:
        return self.task is not None


class Input(NamedTuple):
    example: Example
    samples: Samples | None  # at 16 kHz; None for text
    features: Tensor | None = None  # in place of samples, what a user's own processor made of them

    @property
    def seconds(self) -> Seconds:
        return self.example.seconds or 0.0 if self.samples is None else len(self.samples) / SAMPLING_RATE


class Predictor(Protocol):
    @property
    def traits(self) -> Traits: ...

    @property
    def on_gpu(self) -> bool: ...

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        """One prediction for each input, in order, and the same whatever else is in the batch."""

    def check(self, options: DecodeOptions) -> None:
        """Refuse what the model cannot do for any input."""

    def reader_for(self, options: DecodeOptions) -> "Reader[Any]": ...

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        """Why this example cannot be predicted. Long audio is no fault: it is cut first."""


@runtime_checkable
class BringsNgrams(Protocol):
    def own_ngrams(self) -> "OwnNgrams | None": ...


@runtime_checkable
class ChoosesWindow(Protocol):
    def choose_window(self, lengths: Sequence[Seconds | None], options: DecodeOptions) -> str | None:
        """The `window` for a whole job, whose recordings have these lengths where they are known."""
