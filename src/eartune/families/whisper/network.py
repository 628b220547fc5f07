"""Whisper's forward pass on transformers' own weights, for windows of any length.

transformers insists on 30 s of input. These modules hold its layers, and so train the stock model in place.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from eartune.audio.clip import Samples
from eartune.data.example import Example
from eartune.families.network import Network
from eartune.families.predictor import Input
from eartune.families.whisper.layers import (
    DecoderLayer,
    EncoderLayer,
    Layer,
    Stock,
    dropout,
    keys_values,
    scores,
)
from eartune.families.whisper.padding import EDGE_FRAMES, POSITIONS, Encoded, Padding
from eartune.families.whisper.windows import FRAME, pad_to_window
from eartune.models.batch import IGNORED, Batch
from eartune.models.spectra import LogMel
from eartune.models.transfer import selected, to_device
from eartune.options import Seconds

if TYPE_CHECKING:
    from transformers import PreTrainedModel

FEW_ROWS = 96


AnyLayer = TypeVar("AnyLayer", bound=Layer)


def _surviving(stock: Stock, layers: Iterable[AnyLayer]) -> Iterator[tuple[int, AnyLayer]]:
    """Layer drop."""
    for index, layer in enumerate(layers):
        if not (stock.training and stock.layerdrop and torch.rand(()) < stock.layerdrop):
            yield index, layer


def _run(layer: Layer, *inputs: Tensor | None) -> Tensor:
    if layer.stock.gradient_checkpointing and torch.is_grad_enabled():
        return checkpoint(layer, *inputs, use_reentrant=False)
    return layer(*inputs)


class Encoder(nn.Module):
    def __init__(self, stock: Stock) -> None:
        super().__init__()
        self.stock = stock
        self.layers = cast(list[EncoderLayer], nn.ModuleList(map(EncoderLayer, stock.layers)))

    def embed(self, features: Tensor, live: Tensor | None = None) -> Tensor:
        """(rows, mel bins, 2 * frames) -> (rows, live + frames, width)."""
        stock, table = self.stock, self.stock.embed_positions.weight
        frames = functional.gelu(stock.conv2(functional.gelu(stock.conv1(features)))).transpose(1, 2)
        states = (frames + table[: frames.shape[1]]).contiguous()
        if live is not None and len(live):
            # A window ends in silence: its last frame is that of the stock window's end, and the one before is
            # that of any other padding.
            silence = torch.where((live == POSITIONS - 1)[:, None], frames[:, -1:], frames[:, -2:-1])
            states = torch.cat([silence + table[live], states], 1)
        return dropout(stock, states, stock.dropout)

    def forward(
        self, features: Tensor, padding: Padding | None = None, windows: Tensor | None = None
    ) -> Encoded:
        """With `padding`, `windows` gives the frames of each row's own window."""
        bias = None if padding is None or windows is None else padding.bias(windows, features.shape[2] // 2)
        states = self.embed(features, padding and padding.live_positions)
        for index, layer in _surviving(self.stock, self.layers):
            states = _run(layer, states, padding and padding.states[index], bias)
        return Encoded(self.stock.layer_norm(states), padding and padding.states[-1], bias)


class Decoder(nn.Module):
    def __init__(self, stock: Stock) -> None:
        super().__init__()
        self.stock = stock
        self.layers = cast(list[DecoderLayer], nn.ModuleList(map(DecoderLayer, stock.layers)))

    def embed(self, tokens: Tensor, *, sparse: bool = False) -> Tensor:
        table = self.stock.embed_tokens
        states = (
            functional.embedding(tokens, table.weight, table.padding_idx, sparse=True)
            if sparse
            else table(tokens)
        )
        return dropout(
            self.stock, states + self.stock.embed_positions.weight[: tokens.shape[1]], self.stock.dropout
        )

    def forward(self, states: Tensor, encoded: Encoded) -> Tensor:
        for _, layer in _surviving(self.stock, self.layers):
            states = _run(layer, states, *encoded)
        return self.stock.layer_norm(states)

    def memory(self, encoded: Encoded) -> list[Tensor]:
        """The cross-attention keys and values: two tensors a layer, each (rows, heads, keys, head width)."""
        pairs = (
            keys_values(layer.encoder_attn, encoded.states, encoded.cached) for layer in self.stock.layers
        )
        return [tensor.contiguous() for pair in pairs for tensor in pair]

    def step(
        self, tokens: Tensor, past: list[Tensor], memory: list[Tensor], bias: Tensor | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """(rows, new) tokens -> the (rows, width) states after the last, and the grown `past`."""
        seen = past[0].shape[2]
        places = torch.arange(seen + tokens.shape[1], device=tokens.device)
        mask = places[None, :] <= places[seen:, None]
        states = self.stock.embed_tokens(tokens) + self.stock.embed_positions.weight[places[seen:]]
        grown: list[Tensor] = []
        for first, layer in zip(range(0, len(past), 2), self.layers, strict=True):
            states, own = layer.step(states, mask, past[first : first + 2], memory[first : first + 2], bias)
            grown += own
        return self.stock.layer_norm(states[:, -1]), grown

    def cross_scores(self, tokens: Tensor, encoded: Encoded) -> Iterator[Tensor]:
        """Each layer's (rows, heads, tokens, keys) cross-attention, before the bias and the softmax."""
        states = self.embed(tokens)
        for layer in self.layers:
            attention, states = layer.stock.encoder_attn, layer.self_attend(states)
            keys, values = keys_values(attention, encoded.states, encoded.cached)
            yield scores(attention, layer.stock.encoder_attn_layer_norm(states), keys)
            states = layer.cross_attend(states, keys, values, encoded.bias)


def _padding_in(batch: Batch) -> Padding | None:
    return Padding(*(batch[name] for name in Padding._fields)) if "windows" in batch else None


def speech_seconds(features: Tensor) -> list[Seconds]:
    """Where each row of (rows, mel bins, frames) falls silent for good."""
    sounding = (features != features[:, :, -1:]).any(1)
    ends = (sounding * torch.arange(1, features.shape[2] + 1, device=features.device)).amax(1)
    return [end * FRAME / 2 for end in ends.tolist()]


class WhisperNetwork(Network):
    def __init__(self, model: "PreTrainedModel", log_mel: LogMel) -> None:
        super().__init__(model)
        self.log_mel = log_mel
        self.encoder, self.decoder = Encoder(model.model.encoder), Decoder(model.model.decoder)
        self.kept = self.live = 0  # positions of cached padding that each row trains with
        self.is_in_trainer = False  # a user's Trainer, whose batches come in 30 s windows and with no seeds

    def features(
        self, clips: Sequence[Samples], window: Seconds, device: torch.device | None = None
    ) -> Tensor:
        samples = np.stack([pad_to_window(clip, window) for clip in clips])
        return self.log_mel(to_device(torch.from_numpy(samples), device or self.device))

    def forward(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Tensor:
        """(labelled positions, vocabulary). A batch with `windows` also holds the fields of a `Padding`."""
        if encoded is None:
            audio = self._encode(batch)
        else:
            audio = Encoded(torch.stack(list(encoded)))
            if padding := _padding_in(batch):
                frames = audio.states.shape[1] - len(padding.live_positions)
                audio = Encoded(audio.states, padding.states[-1], padding.bias(batch["windows"], frames))
        tokens, table = (
            to_device(batch["decoder_input_ids"], audio.states.device),
            self.decoder.stock.embed_tokens,
        )
        # The tied projection makes a dense gradient anyway; a sparse one is added to it in place,
        # which spares zeroing and adding a second table of the vocabulary's size.
        tied = type(table) is nn.Embedding and table.weight is getattr(self.model.proj_out, "weight", None)
        states = self.decoder(self.decoder.embed(tokens, sparse=tied and tokens.is_cpu), audio)
        return self.project(selected(states, batch["labels"] != IGNORED))

    def _encode(self, batch: Batch) -> Encoded:
        features, padding = batch["input_features"], _padding_in(batch)
        if self.is_in_trainer:
            # The stock model's own SpecAugment, which masks in place and only in training.
            masked = self.model.model._mask_input_features(features.clone(), batch.get("attention_mask"))
            if padding and (end := 2 * int(batch["windows"].max())) < features.shape[2]:
                # The window's end stands for all of the padding, so it is left as it is.
                edge = end - 4 * EDGE_FRAMES
                masked = torch.cat([masked[:, :, :edge], features[:, :, edge:end]], 2)
            features = masked
        return self.encoder(features, padding, batch.get("windows"))

    def project(self, states: Tensor) -> Tensor:
        """(rows, width) -> (rows, vocabulary)."""
        layer = self.model.proj_out
        if states.is_cpu and 1 < len(states) <= FEW_ROWS and type(layer) is nn.Linear and layer.bias is None:
            # With the table on the right, BLAS repacks all of it for a few rows, at up to four times the cost.
            return (layer.weight @ states.T).T.contiguous()
        return layer(states)

    def activation_bytes(self, extent: float) -> float:
        config = self.model.config
        frames, tokens = extent / FRAME + self.live, min(8 + 6 * extent, config.max_target_positions)
        encoder_layers = 1 if self.encoder_frozen else config.encoder_layers
        per_frame = (8 + 17 * encoder_layers + 2 * config.decoder_layers) * config.d_model
        per_token = 22 * config.decoder_layers * config.d_model + 3 * config.vocab_size
        per_kept = 2 * (encoder_layers + config.decoder_layers) * config.d_model
        return 4 * (frames * per_frame + tokens * per_token + self.kept * per_kept)

    def blocks(self) -> Sequence[nn.Module]:
        return [*self.encoder.layers, *self.decoder.layers]

    def frozen_part(self) -> list[nn.Module]:
        return [self.model.model.encoder]

    def encode_frozen(self, batch: Batch) -> list[Tensor]:
        return list(self._encode(batch).states)

    def lora_layers(self) -> list[nn.Module]:
        kinds = ("q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2")
        return [module for name, module in self.model.named_modules() if name.endswith(kinds)]

    def new_parts(self) -> list[nn.Module]:
        return []

    def inputs_of(self, batch: Batch) -> list[Input]:
        rows = batch["input_features"]
        rows = functional.pad(rows, (0, 2 * POSITIONS - rows.shape[2]), value=float(rows.min()))
        # The labels' prefix names each row's language and task.
        prefixes = map(tuple, batch["labels"][:, :4].tolist()) if "labels" in batch else [None] * len(rows)
        return [
            Input(Example(seconds=seconds, label_ids=prefix), None, row)
            for row, seconds, prefix in zip(rows, speech_seconds(rows), prefixes, strict=True)
        ]
