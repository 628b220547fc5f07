"""From texts to each class's probability."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from eartune.data.example import Example, Problem
from eartune.errors import ModelError
from eartune.families.classifier.tokens import TextEncoder
from eartune.families.engines import ClassEngine
from eartune.families.predictor import Input, Traits
from eartune.families.reader import Reader
from eartune.options import DecodeOptions
from eartune.prediction import Prediction


@dataclass
class ClassifierReader(Reader[ClassEngine]):
    traits: Traits
    texts: TextEncoder
    refusal: str | None = None  # why the model cannot pick a class yet

    def check(self, options: DecodeOptions) -> None:
        if self.refusal:
            raise ModelError(self.refusal)

    def faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.texts.faults(example, options.max_length)

    def read(self, engine: ClassEngine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        rows = [self.texts.encode(item.example, options.max_length) for item in inputs]
        logits = engine.class_logits(self.texts.pad(rows)).float().cpu()
        return [
            Prediction(probabilities=tuple(probabilities), logits=row if options.logits else None)
            for probabilities, row in zip(logits.double().softmax(-1).tolist(), logits.numpy(), strict=True)
        ]
