"""A learner says which rows are usable, how they become a batch, and what its summed loss is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from eartune.audio.clip import Samples
from eartune.data.example import Example, Label, Problem
from eartune.data.plan import Unit
from eartune.errors import DataError, ModelError
from eartune.families.network import Network
from eartune.models.batch import IGNORED, Batch
from eartune.models.transfer import to_device
from eartune.options import Seconds, TrainSettings

SEGMENT = "Cut it with `eartune segment`, or leave it out with --skip-bad."


class Item(NamedTuple):
    """A unit with its audio: at 16 kHz, already sped up and joined, not yet padded."""

    unit: Unit
    samples: Samples | None  # None for text, and for speech whose encoder output is cached
    processed: Batch | None = None  # what a user's own processor made of the row, without padding


@dataclass(frozen=True)
class DataSize:
    rows: int
    seconds: Seconds  # 0 for text

    @property
    def batch_seconds(self) -> Seconds:
        """13 s for ten minutes of audio, 30 s for an hour and 240 s from 64 hours; never under four clips."""
        return float(math.ceil(max(min(240.0, math.sqrt(self.seconds) / 2), 4 * self.seconds / self.rows)))

    def updates_in_epoch(self, settings: TrainSettings, batch_seconds: Seconds) -> float:
        """Of speech, with the user's batch if they set one."""
        if settings.batch_size:
            return max(1.0, self.rows / settings.batch_size)
        return max(1.0, self.seconds / (settings.batch_seconds or batch_seconds))

    def epochs_for(self, updates: int, settings: TrainSettings) -> int:
        return math.ceil(updates / self.updates_in_epoch(settings, self.batch_seconds))


@dataclass(frozen=True)
class Recipe:
    """A family's defaults for one model and one amount of data. The user's settings override them."""

    lr: float
    epochs: float
    batch: float  # seconds of audio, or rows of text, in an update
    warmup_share: float = 0.1
    weight_decay: float = 0.01
    high_lr: float | None = None  # in place of `lr`, where the starting model gets most of the data wrong


@dataclass
class Loss:
    total: Tensor  # summed, never averaged: the loop divides by the count over the whole update
    # A figure that depends on the model's output stays a tensor: the step reads them all at once.
    count: float | Tensor
    # Shares to log, each as (part, whole) so that they add up over micro-batches: {"blank_share": ...}.
    shares: dict[str, tuple[float | Tensor, float | Tensor]] = field(default_factory=dict)


class Learner(ABC):
    """The first five methods make a learner. The others have answers that suit most."""

    # Whether the model can write fluent text without listening, which scoring on shuffled audio reveals.
    may_ignore_audio: ClassVar[bool] = False
    # Whether the starting model writes case and punctuation, which `--style` can keep.
    has_style = False

    @abstractmethod
    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        """Why the model cannot learn from this example. Called before `prepare`, and after it for streams."""

    @abstractmethod
    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe: ...

    @abstractmethod
    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        """Fit vocabulary, head and configuration to the data, say so in notes, and fix what never trains.

        Deterministic, given torch's seed: a resumed run prepares the base model again, then loads weights.
        """

    @abstractmethod
    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        """On a CPU, a batch that the stock model accepts too, unless units have windows of their own.

        What decides a shape, such as labels and lengths, stays on the host, so that nothing waits for the device.
        Units with a `noise_seed` are masked. Speech items without samples give the label side only.
        """

    @abstractmethod
    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        """From calling the network with the same arguments. A user's batch may be all on the device."""

    @property
    def label_padding(self) -> int:
        return IGNORED

    def accepts(self, example: Example, settings: TrainSettings) -> bool:
        return all(fault.severity != "error" for fault in self.faults(example, settings))

    def decode_labels(self, ids: Sequence[int]) -> str:
        """The text that a processed row's labels spell, never collapsed. Refuses another tokenizer's ids."""
        raise ModelError("This model takes no token ids as labels.")

    def settle(self, examples: Sequence[Example], settings: TrainSettings) -> TrainSettings:
        """Fill in settings that depend on model and data, such as the language, before anything is scored."""
        return settings

    def can_score(self, examples: Sequence[Example]) -> bool:
        """Whether the model, as it is now, has a trained head that answers these examples."""
        return True

    def starts_trained(self) -> bool:
        """After `prepare`: whether the starting weights already answer the task, and so can be kept."""
        return False

    def length(self, example: Example) -> float:
        """Seconds of audio, or tokens of text."""
        return example.seconds or 0.0

    def allows_speed(self, example: Example, speed: float) -> bool:
        """Whether the example can still be learnt from when it is played at this speed."""
        return True

    def pack(self, units: list[Unit], rng: np.random.Generator, updates: int) -> list[Unit]:
        """An epoch's units, one example each and in the data's order, before they are dealt into updates."""
        return units

    def set_windows(self, update: list[Unit]) -> list[Unit]:
        """One update's units, for a model that hears its padding."""
        return update

    def set_starting_windows(self, units: list[Unit]) -> list[Unit]:
        """The same, in windows that the starting model knows."""
        return self.set_windows(units)

    def diagnose(self, shares: Mapping[str, Sequence[float]], steps: int) -> str | None:
        """A plain diagnosis and the setting to change, from each logged share's history in `steps` steps."""
        return None


@runtime_checkable
class KeepsState(Protocol):
    """A learner with tensors that follow the weights. Checkpoints hold them, and all processes share them."""

    def is_stale(self, updates: int) -> bool:
        """Whether to refresh them after so many updates."""

    def refresh(self, updates: int) -> Batch: ...

    def state(self) -> Batch: ...

    def restore(self, state: Batch) -> None: ...


@runtime_checkable
class Distils(Protocol):
    """For `--keep`."""

    def logits(self, batch: Batch) -> Sequence[Tensor]:
        """Each row's (positions, vocabulary) in float32. Its positions do not depend on the batch."""


@runtime_checkable
class DistilsAlongPath(Protocol):
    """For `--keep`, where the positions that matter depend on the weights. The starting model chooses them."""

    def positions(self, batch: Batch) -> Sequence[Tensor]: ...

    def logits_at(self, batch: Batch, positions: Sequence[Tensor]) -> Sequence[Tensor]:
        """As `Distils.logits`."""


@runtime_checkable
class CachesPadding(Protocol):
    """How the Trainer bridge, which calls no `prepare`, tells a learner its window."""

    window: str


@runtime_checkable
class Learns(Protocol):
    """A predictor that is no export."""

    @property
    def learner(self) -> Learner: ...


@runtime_checkable
class LearnsClasses(Protocol):
    """What the Trainer bridge asks of a classifier's learner."""

    def allow_cutting(self, max_length: int | None) -> None: ...

    def name_classes(self, labels: Iterable[Label]) -> None:
        """Give a model that was loaded with `num_labels` alone the names that the training rows use."""


def misfit(item: Item, wanted: str) -> DataError:
    shape = tuple((item.processed or {})["input_features"].shape)
    return DataError(
        f"{item.unit.example.where}  `input_features` has the shape {shape}, and the model takes {wanted}. "
        "Use the model's own feature extractor, or give the audio itself."
    )


def next_token_loss(
    network: Network, batch: Batch, encoded: Sequence[Tensor] | None, *, start: int, end: int, pad: int
) -> Loss:
    """For a decoder whose `forward` gives logits at the labelled positions alone."""
    batch = _with_decoder_input(batch, start, end, pad)
    logits, labels = network(batch, encoded).float(), batch["labels"]
    targets = to_device(labels[labels != IGNORED], logits.device)
    total = torch.nn.functional.cross_entropy(logits, targets, reduction="sum")
    return Loss(total, len(logits))


def next_token_logits(network: Network, batch: Batch, *, start: int, end: int, pad: int) -> Sequence[Tensor]:
    batch = _with_decoder_input(batch, start, end, pad)
    return network(batch).float().split((batch["labels"] != IGNORED).sum(1).tolist())


def _with_decoder_input(batch: Batch, start: int, end: int, pad: int) -> Batch:
    labels = batch["labels"].cpu()
    if "decoder_input_ids" in batch:
        return {**batch, "labels": labels}
    # One start token, whether or not a user's collator removed it.
    if start != end and bool((labels[:, 0] == start).all()):
        labels = labels[:, 1:]
    tokens = torch.cat([torch.full_like(labels[:, :1], start), labels[:, :-1]], 1)
    return {**batch, "labels": labels, "decoder_input_ids": tokens.masked_fill(tokens == IGNORED, pad)}
