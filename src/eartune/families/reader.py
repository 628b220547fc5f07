"""A reader turns scores into predictions. It holds no weights, so a model and its exports share one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Generic, TypeVar

from eartune.data.example import Example, Problem
from eartune.decoding.hotwords import Alphabet, keys_of
from eartune.decoding.respelling import respelled
from eartune.errors import OptionError
from eartune.families.predictor import Input, Traits
from eartune.options import DecodeOptions, Hotword, Seconds
from eartune.prediction import Prediction
from eartune.progress import warn

Engine = TypeVar("Engine")  # one of `families/engines.py`

MOST_NAMED = 20
_STEERED = {
    "hotwords": "speech models, and their exports to ONNX",
    "prompt": "Whisper, and its exports to ONNX, CTranslate2 and GGML",
    "lm": "CTC models, and their exports to ONNX and TorchScript",
}


def _refusal(name: str, model: str) -> OptionError:
    return OptionError(f"--{name} does not apply to {model}. It is for {_STEERED[name]}.")


@lru_cache(maxsize=8)  # so that a job says it once
def _name_unspellable(hotwords: tuple[Hotword, ...], alphabet: frozenset[str]) -> None:
    if lost := [text for text, _ in hotwords if not keys_of(text, alphabet)]:
        named = ", ".join(map(repr, lost[:MOST_NAMED]))
        more = f" and {len(lost) - MOST_NAMED:,} more" if len(lost) > MOST_NAMED else ""
        warn(
            f"The model lacks the characters to spell {named}{more}, so it cannot prefer "
            f"{'it' if len(lost) == 1 else 'them'}. Write numbers and signs as they are said."
        )


class Reader(ABC, Generic[Engine]):
    traits: Traits
    steered_by: ClassVar[tuple[str, ...]] = ()  # which of `DecodeOptions.steering` it obeys

    @property
    def alphabet(self) -> Alphabet:
        return None

    @abstractmethod
    def read(self, engine: Engine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        """Given at least one input, and of speech only clips that give a frame."""

    def check(self, options: DecodeOptions) -> None:
        """Refuse what the model cannot do for any input."""
        for name in options.steering:
            self.require_obeyed(name)
        if options.hotwords and (alphabet := self.alphabet) is not None:
            _name_unspellable(options.hotwords, alphabet)

    def require_obeyed(self, name: str) -> None:
        if name not in self.steered_by:
            raise _refusal(name, f"this {self.traits.family} model")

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
        if options.hotwords:
            read = [respelled(each, options.hotwords, self.alphabet) for each in read]
        found = dict(zip(audible, read, strict=True))
        return [found.get(row, Prediction()) for row in range(len(inputs))]


@dataclass(frozen=True)
class Pipeline(Generic[Engine]):
    """A reader on an export's engine, as a `Predictor`."""

    traits: Traits
    reader: Reader[Engine]
    engine: Engine
    on_gpu: bool = False
    runtime: str = "this export"
    refuses: tuple[str, ...] = ()  # the steering that its runtime's own search cannot obey

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        self.check(options)
        return self.reader.predict(self.engine, inputs, options)

    def check(self, options: DecodeOptions) -> None:
        self.reader.check(options)
        for name in options.steering:
            if name in self.refuses:
                raise _refusal(name, self.runtime)

    def reader_for(self, options: DecodeOptions) -> Reader[Engine]:
        return self.reader

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.reader.faults(example, options)

    def choose_window(self, lengths: Sequence[Seconds | None], options: DecodeOptions) -> str | None:
        return self.reader.choose_window(options)
