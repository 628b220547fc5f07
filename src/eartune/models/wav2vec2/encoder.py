"""A wav2vec2-family encoder, run so that a clip's frames never depend on the rest of its batch."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import FeatureExtractionMixin, PretrainedConfig, PreTrainedModel

from eartune.errors import ModelError
from eartune.models.batch import Batch
from eartune.models.dropout import set_dropout_rates
from eartune.models.frames import FrameEncoder, Frames
from eartune.models.masks import masks_unread
from eartune.models.source import Source
from eartune.models.transfer import to_device
from eartune.models.wav2vec2.export import ClipEncoder
from eartune.models.wav2vec2.features import Features
from eartune.models.wav2vec2.front_end import run_front_end
from eartune.models.wav2vec2.packed import packed_blocks, run_packed
from eartune.options import SAMPLING_RATE, Seconds

PLAIN = ("wav2vec2", "hubert", "unispeech", "unispeech-sat")  # one transformer under four names
LEAKY = ("data2vec-audio", "wav2vec2-conformer")  # their convolutions carry padding into real frames
ARCHITECTURES = (*PLAIN, "wavlm", "wav2vec2-bert", *LEAKY)
MASK_EMBEDDING = "masked_spec_embed"  # many fine-tuned checkpoints were saved without it


def require_supported(config: PretrainedConfig) -> None:
    if config.model_type not in ARCHITECTURES:
        raise ModelError(
            f"{config.name_or_path or 'The speech encoder'} is a {config.model_type} model. For CTC, and to "
            "join to a decoder, eartune takes wav2vec2 (XLS-R and MMS too), HuBERT, WavLM, w2v-BERT, "
            "data2vec-audio, UniSpeech and wav2vec2-Conformer. Parakeet works with its own heads."
        )


def load_pretrained(
    source: Source, model_class: type, may_lack: Sequence[str] = ()
) -> tuple[PreTrainedModel, set[str]]:
    # Some old configs switch gradient checkpointing on. It is slower, so the loop decides.
    vars(source.config).pop("gradient_checkpointing", None)
    return source.load_model(model_class, may_lack=[MASK_EMBEDDING, *may_lack])


class SpeechEncoder(FrameEncoder):
    features: Features

    def __init__(self, base: PreTrainedModel, extractor: FeatureExtractionMixin | None) -> None:
        require_supported(base.config)
        self.base = base
        self.config = base.config
        self.features = Features(base.config, extractor)
        self.one_at_a_time = self.config.model_type in LEAKY or bool(self._batch_norms())
        self.packs_on_cpu = self.config.model_type in PLAIN
        self._packed = packed_blocks(base.encoder)
        self.draws_masks = False  # for batches from a user's Trainer, which come with no seeds

    @property
    def adapter(self) -> Any | None:
        """The strided layers that shorten the output, where the model has them."""
        return getattr(self.base, "adapter", None)

    @property
    def frame_seconds(self) -> Seconds:
        shortening = self.config.adapter_stride ** len(self.adapter.layers) if self.adapter else 1
        return self.features.frame_seconds * shortening

    def frames(self, seconds: Seconds) -> int:
        """How many frames come out, after the adapter."""
        frames = self.features.frames(round(seconds * SAMPLING_RATE))
        for layer in self.adapter.layers if self.adapter and frames else ():
            frames = _shortened(layer.residual_conv if self.features.filter_banks else layer.conv, frames)
        return frames

    def activation_bytes(self, seconds: Seconds, frozen: bool) -> float:
        frames, config = seconds / self.features.frame_seconds, self.config
        layer = frames * (14 * config.hidden_size + 4 * config.intermediate_size)
        # A GPU's fused attention keeps no scores, even with dropout.
        if self.base.device.type != "cuda" or config.model_type not in PLAIN:
            layer += 3 * config.num_attention_heads * frames**2
        if "conformer" in config.model_type or self.features.filter_banks:
            layer *= 2  # a second feed-forward block and a convolution
        front_end = 0.0
        if not self.features.filter_banks:
            front_end = 2 * seconds * SAMPLING_RATE / config.conv_stride[0] * config.conv_dim[0]
        return 4 * (front_end + layer * (1 if frozen else config.num_hidden_layers))

    # Preparing

    def initialise_lacking(self, lacking: set[str]) -> None:
        # Some transformers versions leave it as uninitialised memory, and the loss is then NaN.
        if any(key.endswith(MASK_EMBEDDING) for key in lacking):
            nn.init.uniform_(self.base.masked_spec_embed)

    def prepare(self, dropout: float | None) -> None:
        self.freeze_front_end()
        if dropout is not None:
            set_dropout_rates(self.base.encoder, dropout)
            self.set_layer_drop(dropout)

    def freeze_front_end(self) -> None:
        if not self.features.filter_banks:
            self.base.feature_extractor.requires_grad_(False)

    def set_layer_drop(self, rate: float) -> None:
        # The layers' loop reads the rate from its config. Its own copy keeps the saved config as it was.
        self.base.encoder.config = copy.copy(self.base.encoder.config)
        self.base.encoder.config.layerdrop = rate

    def lora_layers(self) -> list[nn.Module]:
        # WavLM's attention reads its projections' weights without calling them, and would bypass adapters.
        blocks = [
            layer.feed_forward if self.config.model_type == "wavlm" else layer
            for layer in self.base.encoder.layers
        ]
        return [module for block in blocks for module in block.modules() if isinstance(module, nn.Linear)]

    def blocks(self) -> Sequence[nn.Module]:
        if self.one_at_a_time:
            return []
        return (
            self._packed if self.packs_on_cpu and self.base.device.type == "cpu" else self.base.encoder.layers
        )

    def traceable(self) -> nn.Module:
        return ClipEncoder(self)

    # Running

    def __call__(self, batch: Batch) -> Frames:
        return self.shorten(self.encode(batch))

    def encode(self, batch: Batch) -> Frames:
        """Everything before the adapter."""
        values, lengths = self.features.unpadded(batch)
        if not self.features.filter_banks:
            values = run_front_end(self.base.feature_extractor, values, lengths)
            lengths = [self.features.frames(length) for length in lengths]
        hidden = self.base.feature_projection(values)
        hidden = hidden[0] if isinstance(hidden, tuple) else hidden
        masked = batch.get("mask_time_indices")
        if masked is None and self.draws_masks and self.base.encoder.training:
            masked = self.features.time_masks(lengths, torch.randint(2**31, (len(lengths),)).tolist())
        if masked is not None:
            masked = to_device(masked[:, : hidden.shape[1]], hidden.device)
            hidden = torch.where(masked[..., None], self.base.masked_spec_embed.to(hidden.dtype), hidden)
        hidden = self._transform(Frames(hidden, lengths))
        if (extra := getattr(self.base, "intermediate_ffn", None)) is not None:
            hidden = hidden + 0.5 * extra(hidden)
        return Frames(hidden, lengths)

    def _transform(self, frames: Frames) -> Tensor:
        encoder = _with_own_positions(self.base.encoder)
        if self.one_at_a_time:
            for norm in self._batch_norms() if encoder.training else ():
                norm.eval()  # its stored statistics, and not the batch's
            return Frames.of([encoder(clip[None])[0][0] for clip in frames.clips()]).hidden
        if self.packs_on_cpu and frames.hidden.device.type == "cpu":
            return run_packed(encoder, self._packed, frames.hidden, frames.mask(), frames.lengths)
        padded = min(frames.lengths) < max(frames.lengths)
        with warnings.catch_warnings(), masks_unread(frames.hidden.device):
            # WavLM hands torch one boolean mask and one additive mask, which works.
            warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")
            return encoder(frames.hidden, attention_mask=frames.mask() if padded else None)[0]

    def shorten(self, frames: Frames) -> Frames:
        """The adapter, if there is one. Its layers are never dropped: that would change the frame rate."""
        if self.adapter is None:
            return frames
        if self.adapter.proj is not None:
            frames = Frames(self.adapter.proj_layer_norm(self.adapter.proj(frames.hidden)), frames.lengths)
        for layer in self.adapter.layers:
            if self.features.filter_banks:
                # This layer normalises before it convolves, which would turn zeroed padding into a signal.
                frames = Frames.of([layer(clip[None])[0] for clip in frames.clips()])
            else:
                hidden = layer(frames.hidden.masked_fill(~frames.mask()[..., None], 0).mT).mT
                frames = Frames(hidden, [_shortened(layer.conv, length) for length in frames.lengths])
        return frames

    def _batch_norms(self) -> list[nn.Module]:
        return [module for module in self.base.encoder.modules() if isinstance(module, nn.BatchNorm1d)]


def _with_own_positions(encoder: Any) -> Any:
    """Rotary positions remember their last table, which another thread's clip would replace halfway."""
    positions = getattr(encoder, "embed_positions", None)
    if not hasattr(positions, "cached_sequence_length"):
        return encoder
    own = copy.copy(encoder)
    own._modules = {**encoder._modules, "embed_positions": copy.copy(positions)}
    return own


def _shortened(conv: nn.Conv1d, frames: int) -> int:
    return (frames + 2 * int(conv.padding[0]) - conv.kernel_size[0]) // conv.stride[0] + 1
