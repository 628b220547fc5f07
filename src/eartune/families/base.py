"""The protocol of a model family. Training, inference, exports and the Trainer bridge know only this."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from eartune.audio.clip import Samples
from eartune.data.example import Example, Problem
from eartune.data.plan import Unit
from eartune.errors import ModelError, OptionError
from eartune.families.predictor import Input, Traits
from eartune.models.batch import Batch
from eartune.models.source import Source
from eartune.options import DecodeOptions, LoadOptions, Seconds, TrainSettings
from eartune.prediction import Prediction


class Item(NamedTuple):
    """A unit with its audio: at 16 kHz, already sped up and joined, not yet padded."""

    unit: Unit
    samples: Samples | None  # None for text, and for speech whose encoder output is cached


@dataclass(frozen=True)
class DataSize:
    rows: int
    seconds: Seconds  # 0 for text


@dataclass(frozen=True)
class Recipe:
    """A family's defaults for one model and one amount of data. The user's settings override them."""

    lr: float
    epochs: float
    batch: float  # seconds of audio, or rows of text, in an update
    warmup_share: float = 0.1
    weight_decay: float = 0.01


@dataclass
class Loss:
    total: Tensor  # summed, never averaged: the loop divides by the count over the whole update
    count: float
    # Shares to log, each as (part, whole) so that they add up over micro-batches: {"blank_share": ...}.
    shares: dict[str, tuple[float, float]] = field(default_factory=dict)


class Family(ABC):
    """One loaded transformers model with its tokenizer and features. Every family is a `Predictor`."""

    # Whether the model can write fluent text without listening, which scoring on shuffled audio reveals.
    may_ignore_audio: ClassVar[bool] = False

    def __init__(self, model: Any) -> None:
        self.model = model
        self.autocast_dtype: torch.dtype | None = None  # weights stay float32
        self.encoder_frozen = False

    # Loading and saving

    @classmethod
    @abstractmethod
    def recognises(cls, config: Any, options: LoadOptions) -> bool: ...

    @classmethod
    @abstractmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        """On the CPU, in float32 and in eval mode. The caller has seeded torch."""

    @classmethod
    @abstractmethod
    def wrap(cls, model: Any, processor: Any) -> Self:
        """Adopt a user's own model and processor or tokenizer, in place, for the Trainer bridge."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write a folder that plain transformers loads, with tokenizer and feature extractor."""

    def exportable(self) -> Any:
        """The modules that the runtimes export: see `families/exportable.py`."""
        raise ModelError(f"{self.traits.family} models cannot be exported.")

    @property
    @abstractmethod
    def traits(self) -> Traits: ...

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, self.autocast_dtype, enabled=self.autocast_dtype is not None)

    # Before training

    @abstractmethod
    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        """Why the model cannot learn from this example. Called before `prepare`, and after it for streams."""

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return iter(())

    def decode_labels(self, ids: Sequence[int]) -> str:
        """The text that a processed row's labels spell, never collapsed. Refuses another tokenizer's ids."""
        raise ModelError(f"{self.traits.family} models take no token ids as labels.")

    def settle(self, examples: Sequence[Example], settings: TrainSettings) -> TrainSettings:
        """Fill in settings that depend on model and data, such as the language, before anything is scored."""
        if settings.window not in (None, "auto"):
            raise OptionError("--window is for Whisper. This model hears each clip at its own length.")
        return settings

    def can_score(self, examples: Sequence[Example]) -> bool:
        """Whether the model, as it is now, has a trained head that answers these examples."""
        return True

    @abstractmethod
    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe: ...

    @abstractmethod
    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        """Fit vocabulary, head and configuration to the data, say so in notes, and fix what never trains.

        Deterministic, given torch's seed: a resumed run prepares the base model again, then loads weights.
        """

    @abstractmethod
    def frozen_part(self) -> list[torch.nn.Module]:
        """What `--freeze encoder` freezes: all that `encode` runs."""

    @abstractmethod
    def lora_targets(self) -> list[str]:
        """Full names of the layers that get adapters."""

    def new_parts(self) -> list[torch.nn.Module]:
        """What starts untrained or was resized, and so trains in full even with LoRA."""
        return []

    def set_training(self, training: bool) -> None:
        self.model.train(training)
        if self.encoder_frozen:
            for module in self.frozen_part():
                module.eval()

    def set_gradient_checkpointing(self) -> None:
        model = self.model
        if model.supports_gradient_checkpointing:
            # transformers renamed it within the versions that are supported.
            enable = (
                getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
            )
            enable()

    # Planning

    def length(self, example: Example) -> float:
        """Seconds of audio, or tokens of text."""
        return example.seconds or 0.0

    def allows_speed(self, example: Example, speed: float) -> bool:
        """Whether the example can still be learnt from when it is played at this speed."""
        return True

    def arrange(self, units: list[Unit], rng: np.random.Generator, updates: int) -> list[Unit]:
        """An epoch's units, one example each and in the data's order, before they are dealt into updates."""
        return units

    def fit(self, update: list[Unit]) -> list[Unit]:
        """One update's units with their windows fixed."""
        return update

    @abstractmethod
    def activation_bytes(self, extent: float) -> float:
        """About what one unit of this extent keeps in float32 for the backward pass."""

    # Learning

    @abstractmethod
    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        """A batch that the stock model accepts too, unless units have fitted windows.

        Units with a `noise_seed` are masked. Speech items without samples give the label side only.
        """

    @abstractmethod
    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        """`encoded` is what `encode` gave for the same units; the frozen part is then not run."""

    @abstractmethod
    def encode(self, batch: Batch) -> list[Tensor]:
        """The frozen part's output for each row, without padding."""

    def diagnose(self, shares: Mapping[str, Sequence[float]], steps: int) -> str | None:
        """A plain diagnosis and the setting to change, from each logged share's history in `steps` steps."""
        return None

    # Predicting

    @abstractmethod
    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        """Runs without gradients, under `autocast`. The caller has put the model in eval mode."""

    @abstractmethod
    def predict_batch(self, batch: Batch, options: DecodeOptions) -> Tensor:
        """For the Trainer bridge: class logits, or ids for `decode_labels` padded with `IGNORED`."""
