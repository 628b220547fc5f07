"""A family loads and saves a model, and puts its network, reader and learner together."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from transformers import PretrainedConfig, PreTrainedModel

from eartune.data.example import Example, Problem
from eartune.families.learner import Learner
from eartune.families.network import Network
from eartune.families.predictor import Input, Traits
from eartune.families.reader import Reader
from eartune.models.source import Processor, Source
from eartune.options import DecodeOptions, LoadOptions
from eartune.prediction import Prediction


class Family(ABC):
    """Every family is a `Predictor`: its reader, with its network as the engine."""

    network: Network
    reader: Reader[Any]
    learner: Learner

    @classmethod
    @abstractmethod
    def recognises(cls, config: PretrainedConfig, options: LoadOptions) -> bool: ...

    @classmethod
    @abstractmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        """On the CPU and in float32. The caller has seeded torch."""

    @classmethod
    @abstractmethod
    def wrap(cls, model: PreTrainedModel, processor: Processor) -> Self:
        """Adopt a user's own model, in place, for the Trainer bridge."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write a folder that plain transformers loads, with tokenizer and feature extractor."""

    @property
    def model(self) -> PreTrainedModel:
        return self.network.model

    @property
    def device(self) -> torch.device:
        return self.network.device

    @property
    def traits(self) -> Traits:
        return self.reader.traits

    @property
    def on_gpu(self) -> bool:
        return self.network.on_gpu

    def reader_for(self, options: DecodeOptions) -> Reader[Any]:
        return self.reader

    def check(self, options: DecodeOptions) -> None:
        self.reader_for(options).check(options)

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.reader.faults(example, options)

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        """The caller has put the network in eval mode."""
        # Not inference mode: some layers keep tables between calls, which training could then not use.
        with torch.no_grad(), self.network.autocast():
            return self.reader.predict(self.network, inputs, options)
