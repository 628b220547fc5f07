"""What a reader asks of the thing that holds the weights: a family's network, or an export's graphs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

from torch import Tensor

from eartune.decoding.hypothesis import Hypothesis
from eartune.decoding.search import Stepper
from eartune.decoding.transducer import Transducer
from eartune.families.predictor import Input
from eartune.models.batch import Batch
from eartune.options import DecodeOptions, Seconds

Encoded = TypeVar("Encoded")  # an encoder's output for a batch, in the engine's own form


class ClassEngine(Protocol):
    def class_logits(self, batch: Batch) -> Tensor:
        """(rows, classes)."""


class FrameEngine(Protocol):
    def frame_logits(self, inputs: Sequence[Input]) -> list[Tensor]:
        """Each (frames, vocabulary), without padding."""


class TransducerEngine(Transducer, Protocol):
    def hear(self, inputs: Sequence[Input]) -> list[Tensor]:
        """Each (frames, width), without padding, as the joint network takes them."""


@runtime_checkable
class StepEngine(Protocol[Encoded]):
    """An encoder, and a decoder that eartune's own search steps through."""

    @property
    def on_gpu(self) -> bool: ...

    def encode(self, inputs: Sequence[Input]) -> Encoded: ...

    def stepper(self, encoded: Encoded) -> Stepper: ...


class SearchEngine(Protocol[Encoded]):
    """An encoder, and a decoder that can only be asked for whole texts."""

    @property
    def on_gpu(self) -> bool: ...

    def encode(self, inputs: Sequence[Input]) -> Encoded: ...

    def language_probabilities(self, encoded: Encoded, languages: Sequence[str]) -> Tensor:
        """(rows, languages)."""

    def search(
        self, encoded: Encoded, prefixes: list[list[int]], limits: list[int], options: DecodeOptions
    ) -> list[Hypothesis]: ...


class Alignment(NamedTuple):
    starts: list[Seconds]  # of each token, and of what follows the last
    log_probabilities: list[float] | None = None  # from an engine whose search gives none


@runtime_checkable
class TimesTokens(Protocol[Encoded]):  # type: ignore[misc]
    def align(
        self, encoded: Encoded, row: int, prefix: list[int], tokens: list[int], seconds: Seconds
    ) -> Alignment: ...
