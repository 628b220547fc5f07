"""A reader turns scores into predictions. It holds no weights, so a model and its exports share one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from eartune.data.example import Example, Problem
from eartune.errors import OptionError
from eartune.families.predictor import Input, Traits
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction

Engine = TypeVar("Engine")  # one of `families/engines.py`

_STEERED = {
    "hotwords": "speech models, and their exports to ONNX",
    "prompt": "Whisper, and its exports to ONNX and CTranslate2",
    "lm": "CTC models, and their exports to ONNX and TorchScript",
}


def refuse_steering(options: DecodeOptions, obeyed: Sequence[str], model: str) -> None:
    for name in options.steering:
        if name not in obeyed:
            raise OptionError(f"--{name} does not apply to {model}. It is for {_STEERED[name]}.")


class Reader(ABC, Generic[Engine]):
    traits: Traits
    steered_by: ClassVar[tuple[str, ...]] = ()  # which of `DecodeOptions.steering` it obeys

    @abstractmethod
    def read(self, engine: Engine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        """Given at least one input, and of speech only clips that give a frame."""

    def check(self, options: DecodeOptions) -> None:
        """Refuse what the model cannot do for any input."""
        refuse_steering(options, self.steered_by, f"this {self.traits.family} model")

    def choose_window(self, options: DecodeOptions) -> str | None:
        """For a model that hears its padding: cached, fitted or full."""
        return None

    def faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return iter(())

    def predict(self, engine: Engine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        self.check(options)
        shortest = self.traits.min_seconds
        audible = {row: item for row, item in enumerate(inputs) if item.seconds >= shortest}
        read = self.read(engine, list(audible.values()), options) if audible else []
        found = dict(zip(audible, read, strict=True))
        return [found.get(row, Prediction()) for row in range(len(inputs))]


@dataclass(frozen=True)
class Pipeline(Generic[Engine]):
    """A reader on an export's engine, as a `Predictor`."""

    traits: Traits
    reader: Reader[Engine]
    engine: Engine
    on_gpu: bool = False

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        return self.reader.predict(self.engine, inputs, options)

    def check(self, options: DecodeOptions) -> None:
        self.reader.check(options)

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.reader.faults(example, options)

    def choose_window(self, lengths: Sequence[Seconds | None], options: DecodeOptions) -> str | None:
        return self.reader.choose_window(options)
