"""A network runs a transformers model's weights. Training calls `forward`; a reader uses it as its engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol, Self, runtime_checkable

import torch
from torch import Tensor, nn

from eartune.families.predictor import Input
from eartune.models.batch import Batch

if TYPE_CHECKING:  # an export starts sooner for not importing transformers
    from transformers import PreTrainedModel


class Network(nn.Module, ABC):
    def __init__(self, model: "PreTrainedModel") -> None:
        super().__init__()
        self.model = model
        self.autocast_dtype: torch.dtype | None = None
        self.holds_half = False  # frozen weights are in that type; all others are float32
        self.encoder_frozen = False
        self.cpu_batch: float | None = None  # a micro-batch beyond which a CPU is no faster, if not the usual

    @abstractmethod
    def forward(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> object:
        """The scores that the family's loss reads. Given `Freezable.encode_frozen`'s output, the rest runs."""

    @abstractmethod
    def activation_bytes(self, extent: float) -> float:
        """About what one unit of this extent keeps in float32 for the backward pass."""

    def blocks(self) -> Sequence[nn.Module]:
        """Modules that `forward` calls at most once each, in this order. `--shard` gathers one at a time."""
        return []

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def on_gpu(self) -> bool:
        return self.device.type != "cpu"

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, self.autocast_dtype, enabled=self.autocast_dtype is not None)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.encoder_frozen and isinstance(self, Freezable):
            for module in self.frozen_part():
                module.eval()
        return self

    def enable_gradient_checkpointing(self) -> None:
        model = self.model
        if model.supports_gradient_checkpointing:
            # transformers renamed it within the versions that are supported.
            (getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable)()


@runtime_checkable
class Freezable(Protocol):
    """For `--freeze encoder`, whose output is cached."""

    def frozen_part(self) -> list[nn.Module]: ...

    def encode_frozen(self, batch: Batch) -> list[Tensor]:
        """The frozen part's output for each row, without padding."""


@runtime_checkable
class Adaptable(Protocol):
    """For `--lora`."""

    def lora_layers(self) -> list[nn.Module]: ...

    def new_parts(self) -> list[nn.Module]:
        """What starts untrained or was resized, and so trains in full."""


@runtime_checkable
class TakesFeatures(Protocol):
    """For the Trainer bridge, whose batches of speech come from a collator."""

    def inputs_of(self, batch: Batch) -> list[Input]: ...
