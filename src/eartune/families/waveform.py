"""What the networks that begin with an encoder of clips of any length share."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from eartune.audio.clip import Samples
from eartune.data.example import Example
from eartune.families.learner import Item, misfit
from eartune.families.network import Network
from eartune.families.predictor import Input
from eartune.models.batch import Batch
from eartune.models.frames import FrameEncoder, Frames

Encoder = TypeVar("Encoder", bound=FrameEncoder)


class WaveformNetwork(Network, Generic[Encoder]):
    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        super().__init__(model)
        self.encoder, self.features = encoder, encoder.features
        self.untrained: list[nn.Module] = []

    def blocks(self) -> Sequence[nn.Module]:
        return self.encoder.blocks()

    def new_parts(self) -> list[nn.Module]:
        return self.untrained

    def collate_audio(self, items: Sequence[Item], device: torch.device) -> Batch:
        """Nothing, where the encoder's output is cached."""
        clips = [clip for item in items if (clip := self._clip(item)) is not None]
        return self.features.collate(clips, device, [item.unit.noise_seed for item in items]) if clips else {}

    def _clip(self, item: Item) -> Samples | Tensor | None:
        given = item.processed or {}
        width = self.features.width
        if (banks := given.get("input_features")) is not None and banks.shape[1] != width:
            raise misfit(item, f"(frames, {width})" if width else "`input_values`")
        return given.get(self.features.key, item.samples)

    def batch_of(self, inputs: Sequence[Input]) -> Batch:
        clips = [item.samples if item.features is None else item.features for item in inputs]
        return self.features.collate([clip for clip in clips if clip is not None], self.device)

    def inputs_of(self, batch: Batch) -> list[Input]:
        step = self.features.step_seconds
        rows = Frames(*self.features.unpadded(batch)).clips()
        return [
            Input(Example(seconds=max(len(row) * step, self.features.min_seconds)), None, row) for row in rows
        ]
