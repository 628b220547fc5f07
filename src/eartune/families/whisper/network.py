"""Whisper's forward pass on transformers' own weights, for windows of any length.

transformers insists on 30 s of input. These modules hold its layers, and so train the stock model in place.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from eartune.data.example import Example
from eartune.decoding.search import CachedStepper, Stepper
from eartune.families.engines import Alignment
from eartune.families.network import Network
from eartune.families.predictor import Input
from eartune.families.whisper.layers import DecoderLayer, EncoderLayer, Layer, Stock, dropout, keys_values
from eartune.families.whisper.timing import alignment_heads, token_starts
from eartune.families.whisper.windows import FRAME, FULL_WINDOW
from eartune.models.batch import IGNORED, Batch
from eartune.models.spectra import LogMel
from eartune.options import Seconds

if TYPE_CHECKING:
    from transformers import PreTrainedModel

FEW_ROWS = 96


def _surviving(stock: Stock, layers: Iterable[Layer]) -> Iterator[Layer]:
    """Layer drop."""
    return (
        each
        for each in layers
        if not (stock.training and stock.layerdrop and torch.rand(()) < stock.layerdrop)
    )


def _run(layer: Layer, *inputs: Tensor) -> Tensor:
    if layer.stock.gradient_checkpointing and torch.is_grad_enabled():
        return checkpoint(layer, *inputs, use_reentrant=False)
    return layer(*inputs)


class Encoder(nn.Module):
    def __init__(self, stock: Stock) -> None:
        super().__init__()
        self.stock = stock
        self.layers = cast(list[EncoderLayer], nn.ModuleList(map(EncoderLayer, stock.layers)))

    def forward(self, features: Tensor) -> Tensor:
        """(rows, mel bins, frames) -> (rows, frames / 2, width)."""
        stock = self.stock
        frames = functional.gelu(stock.conv2(functional.gelu(stock.conv1(features)))).transpose(1, 2)
        states = (frames + stock.embed_positions.weight[: frames.shape[1]]).contiguous()
        states = dropout(stock, states, stock.dropout)
        for layer in _surviving(stock, self.layers):
            states = _run(layer, states)
        return stock.layer_norm(states)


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

    def forward(self, states: Tensor, encoded: Tensor) -> Tensor:
        for layer in _surviving(self.stock, self.layers):
            states = _run(layer, states, encoded)
        return self.stock.layer_norm(states)

    def memory(self, encoded: Tensor) -> list[Tensor]:
        """The cross-attention keys and values: two tensors a layer, each (rows, heads, frames, head width)."""
        pairs = (keys_values(layer.encoder_attn, encoded) for layer in self.stock.layers)
        return [tensor.contiguous() for pair in pairs for tensor in pair]

    def step(self, tokens: Tensor, past: list[Tensor], memory: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """(rows, new) tokens -> the (rows, width) states after the last, and the grown `past`."""
        seen = past[0].shape[2]
        places = torch.arange(seen + tokens.shape[1], device=tokens.device)
        mask = places[None, :] <= places[seen:, None]
        states = self.stock.embed_tokens(tokens) + self.stock.embed_positions.weight[places[seen:]]
        grown: list[Tensor] = []
        for first, layer in zip(range(0, len(past), 2), self.layers, strict=True):
            states, own = layer.step(states, mask, past[first : first + 2], memory[first : first + 2])
            grown += own
        return self.stock.layer_norm(states[:, -1]), grown

    def cross_scores(self, tokens: Tensor, encoded: Tensor) -> Iterator[Tensor]:
        """Each layer's (rows, heads, tokens, frames) cross-attention, before the softmax."""
        states = self.embed(tokens)
        for layer in self.layers:
            states, (keys, values) = layer.self_attend(states), keys_values(layer.stock.encoder_attn, encoded)
            yield layer.cross_scores(states, keys)
            states = layer.cross_attend(states, keys, values)


class WhisperNetwork(Network):
    def __init__(self, model: "PreTrainedModel", log_mel: LogMel) -> None:
        super().__init__(model)
        self.log_mel = log_mel
        self.encoder, self.decoder = Encoder(model.model.encoder), Decoder(model.model.decoder)
        self.draws_masks = False  # for batches from a user's Trainer, which come with no seeds

    def forward(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Tensor:
        """(labelled positions, vocabulary)."""
        if encoded is not None:
            audio = torch.stack(list(encoded))
        elif self.draws_masks:
            stock = self.model.model  # its own SpecAugment, which masks in place and only in training
            audio = self.encoder(
                stock._mask_input_features(batch["input_features"].clone(), batch.get("attention_mask"))
            )
        else:
            audio = self.encoder(batch["input_features"])
        tokens, table = batch["decoder_input_ids"], self.decoder.stock.embed_tokens
        # The tied projection makes a dense gradient anyway; a sparse one is added to it in place,
        # which spares zeroing and adding a second table of the vocabulary's size.
        tied = type(table) is nn.Embedding and table.weight is getattr(self.model.proj_out, "weight", None)
        states = self.decoder(self.decoder.embed(tokens, sparse=tied and tokens.is_cpu), audio)
        return self.project(states[batch["labels"] != IGNORED])

    def project(self, states: Tensor) -> Tensor:
        """(rows, width) -> (rows, vocabulary)."""
        layer = self.model.proj_out
        if states.is_cpu and 1 < len(states) <= FEW_ROWS and type(layer) is nn.Linear and layer.bias is None:
            # With the table on the right, BLAS repacks all of it for a few rows, at up to four times the cost.
            return (layer.weight @ states.T).T.contiguous()
        return layer(states)

    def activation_bytes(self, extent: float) -> float:
        config = self.model.config
        frames, tokens = extent / FRAME, min(8 + 6 * extent, config.max_target_positions)
        encoder = 0 if self.encoder_frozen else config.encoder_layers * 17 + 8
        per_frame = (encoder + 2 * config.decoder_layers) * config.d_model
        per_token = 22 * config.decoder_layers * config.d_model + 3 * config.vocab_size
        return 4 * (frames * per_frame + tokens * per_token)

    def frozen_part(self) -> list[nn.Module]:
        return [self.model.model.encoder]

    def encode_frozen(self, batch: Batch) -> list[Tensor]:
        return list(self.encoder(batch["input_features"]))

    def lora_layers(self) -> list[nn.Module]:
        kinds = ("q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2")
        return [module for name, module in self.model.named_modules() if name.endswith(kinds)]

    def new_parts(self) -> list[nn.Module]:
        return []

    def inputs_of(self, batch: Batch) -> list[Input]:
        rows = batch["input_features"]
        # The labels' prefix names each row's language and task.
        prefixes = map(tuple, batch["labels"][:, :4].tolist()) if "labels" in batch else [None] * len(rows)
        return [
            Input(Example(seconds=FULL_WINDOW, label_ids=prefix), None, row)
            for row, prefix in zip(rows, prefixes, strict=True)
        ]

    # As an engine

    def encode(self, inputs: Sequence[Input]) -> Tensor:
        if given := [item.features for item in inputs if item.features is not None]:
            features = torch.stack(given)
        else:
            samples = np.stack([item.samples for item in inputs if item.samples is not None])
            features = self.log_mel(torch.from_numpy(samples).to(self.device))
        # A CPU is fastest on about a window's worth at a time, whose activations stay in its cache.
        rows = max(1, 3000 // features.shape[2]) if features.is_cpu else len(features)
        return torch.cat([self.encoder(part) for part in features.split(rows)])

    def stepper(self, encoded: Tensor) -> Stepper:
        def step(tokens: Tensor, past: list[Tensor], memory: list[Tensor]) -> list[Tensor]:
            states, grown = self.decoder.step(tokens, past, memory)
            return [self.project(states), *grown]

        return CachedStepper(step, self.decoder.memory(encoded))

    def align(
        self, encoded: Tensor, row: int, prefix: list[int], tokens: list[int], seconds: Seconds
    ) -> Alignment:
        heads, are_named = alignment_heads(self.model)
        ids = torch.tensor([prefix + tokens], device=encoded.device)
        layers = enumerate(self.decoder.cross_scores(ids, encoded[row : row + 1]))
        scores = torch.stack([each[0, head] for at, each in layers for layer, head in heads if layer == at])
        # The position before a token is the one that listens for it, and the last listens for the end.
        return Alignment(
            token_starts(scores[:, len(prefix) - 1 :, : max(1, round(seconds / FRAME))], are_named)
        )
