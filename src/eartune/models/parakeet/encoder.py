"""Parakeet's encoder, run so that a clip's frames never depend on the rest of its batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import FeatureExtractionMixin, PreTrainedModel

from eartune.models.batch import Batch
from eartune.models.blocks import Block
from eartune.models.dropout import dropout, set_dropout_rates
from eartune.models.frames import FrameEncoder, Frames
from eartune.models.parakeet.features import MelFeatures, TraceableFeatures
from eartune.models.parakeet.layers import OneClip, Packing, run_layer
from eartune.models.spectra import FromSpectrogram
from eartune.options import SAMPLING_RATE, Seconds

# On a CPU, more frames than these are multiplied no faster, and what lies between the products leaves the cache.
FRAMES_AT_ONCE = 1200


class FastConformer(FrameEncoder):
    def __init__(self, base: PreTrainedModel, extractor: FeatureExtractionMixin | None) -> None:
        self.base, self.config = base, base.config
        self.features = MelFeatures(base.config, extractor)
        self._blocks = _blocks_of(base)

    @property
    def frame_seconds(self) -> Seconds:
        return self.features.step_seconds * self.config.subsampling_factor

    def frames(self, seconds: Seconds) -> int:
        steps = round(seconds * SAMPLING_RATE) // self.features.extractor.hop_length
        return -(-steps // self.config.subsampling_factor) if seconds >= self.features.min_seconds else 0

    def prepare(self, dropout: float | None) -> None:
        if dropout is not None:
            set_dropout_rates(self.base, dropout)
        # transformers' configs ask for it, but the weights have never had to do without a layer.
        self.base.layerdrop = 0.0

    def activation_bytes(self, seconds: Seconds, frozen: bool) -> float:
        frames, config = seconds / self.frame_seconds, self.config
        layer = frames * (24 * config.hidden_size + 6 * config.intermediate_size)
        layer += 3 * config.num_attention_heads * frames**2
        cells = seconds / self.features.step_seconds * config.num_mel_bins
        return 4 * (
            cells * config.subsampling_conv_channels / 2 + layer * (1 if frozen else len(self.base.layers))
        )

    def lora_layers(self) -> list[nn.Module]:
        return [module for module in self.base.layers.modules() if isinstance(module, nn.Linear)]

    def blocks(self) -> Sequence[nn.Module]:
        return self._blocks

    def traceable(self) -> nn.Module:
        return FromSpectrogram(TraceableFeatures(self.features.extractor), _ClipEncoder(self.base))

    def __call__(self, batch: Batch) -> Frames:
        values, lengths = self.features.unpadded(batch)
        clips = [
            _subsample(self.base, clip[None]) for clip in Frames(values.to(self.base.dtype), lengths).clips()
        ]
        in_parts = values.is_cpu and not torch.is_grad_enabled()
        rows = max(1, FRAMES_AT_ONCE // max(map(len, clips))) if in_parts else len(clips)
        parts = (self._transform(clips[first : first + rows]) for first in range(0, len(clips), rows))
        return Frames.of([clip for part in parts for clip in part])

    def _transform(self, clips: Sequence[Tensor]) -> Sequence[Tensor]:
        lengths = [len(clip) for clip in clips]
        packing = Packing(lengths, clips[0].device)
        frames = _transform(self.base, self._blocks, torch.cat(list(clips)), max(clips, key=len), packing)
        return frames.split(lengths)


def _blocks_of(base: Any) -> list[Block]:
    return [Block(run_layer, layer) for layer in base.layers]


def _subsample(base: Any, features: Tensor) -> Tensor:
    """(1, steps, bins) -> (frames, channels * bins left). One clip at a time needs no masks."""
    planes = features[:, None]
    if not torch.jit.is_tracing():
        planes = planes.to(memory_format=torch.channels_last)
    for layer in base.subsampling.layers:
        planes = planes.relu_() if isinstance(layer, nn.ReLU) else layer(planes)
    return planes.squeeze(0).transpose(0, 1).flatten(1)


def _transform(
    base: Any, blocks: Sequence[Block], subsampled: Tensor, longest: Tensor, packing: Packing
) -> Tensor:
    frames = dropout(base.subsampling.linear(subsampled) * base.input_scale, base.dropout * base.training)
    distances = dropout(base.encode_positions(longest[None])[0], base.dropout_positions * base.training)
    for block in blocks:
        if not (base.training and base.layerdrop and torch.rand(()) < base.layerdrop):
            frames = block(frames, distances, packing)
    return frames


class _ClipEncoder(nn.Module):
    def __init__(self, base: PreTrainedModel) -> None:
        super().__init__()
        self.base = base

    def forward(self, features: Tensor) -> Tensor:
        subsampled = _subsample(self.base, features)
        return _transform(self.base, _blocks_of(self.base), subsampled, subsampled, OneClip())[None]
