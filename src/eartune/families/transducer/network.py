"""An encoder, a prediction network over the labels so far, and the joint network that adds the two."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eartune.families.predictor import Input
from eartune.families.transducer.loss import Joint
from eartune.families.waveform import WaveformNetwork
from eartune.models.batch import Batch
from eartune.models.frames import FrameEncoder, Frames
from eartune.models.linear import linear
from eartune.models.transfer import to_device

LABELS_PER_SECOND = 8  # generous for speech; only to estimate memory
BYTES_PER_CELL = 400  # the lattice's arcs, and what their gradient keeps


class TransducerNetwork(WaveformNetwork[FrameEncoder]):
    @property
    def durations(self) -> list[int]:
        return list(getattr(self.model.config, "durations", ()))

    def forward(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Tensor:
        """(rows,) negative log-likelihoods of the labels."""
        return self.joint(batch, encoded).losses()

    def joint(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Joint:
        config, blank = self.model.config, self.model.config.blank_token_id
        given = batch["labels"].cpu().long()
        is_label = (given >= 0) & (given != blank) & (given != config.pad_token_id)
        rows = Frames.of(given[is_label].split(is_label.sum(1).tolist()))
        labels = Frames(to_device(rows.hidden, self.device), rows.lengths)
        # cuDNN's LSTM has no bfloat16, and this one is a sliver of the work.
        with torch.autocast(self.device.type, enabled=False):
            predictions = self.model.decoder(functional.pad(labels.hidden, (1, 0), value=blank))
        heard = self._projected(self.encoder(batch) if encoded is None else Frames.of(encoded))
        return Joint(self.join, heard, predictions, labels, blank, config.vocab_size, self.durations)

    def _projected(self, frames: Frames) -> Frames:
        return Frames(self.model.encoder_projector(frames.hidden), frames.lengths)

    def hear(self, inputs: Sequence[Input]) -> list[Tensor]:
        return self._projected(self.encoder(self.batch_of(inputs))).clips()

    def advance(self, tokens: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        return advance(self.model.decoder, tokens, states)

    def join(self, frames: Tensor, predictions: Tensor) -> Tensor:
        return self.model.joint(decoder_hidden_states=predictions, encoder_hidden_states=frames)

    def activation_bytes(self, extent: float) -> float:
        cells = self.encoder.frames(extent) * (1 + LABELS_PER_SECOND * extent)
        return self.encoder.activation_bytes(extent, self.encoder_frozen) + BYTES_PER_CELL * cells

    def frozen_part(self) -> list[nn.Module]:
        return [self.encoder.base]

    def encode_frozen(self, batch: Batch) -> list[Tensor]:
        return self.encoder(batch).clips()

    def lora_layers(self) -> list[nn.Module]:
        model = self.model
        return [
            *self.encoder.lora_layers(),
            model.encoder_projector,
            model.decoder.decoder_projector,
            model.joint.head,
        ]


def advance(decoder: Any, tokens: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
    """One step of the stock LSTM as plain products, which every runtime has, and int8 applies to.

    `states` is (rows, layers * 2 * width): each layer's output, then its cell.
    """
    value, grown = decoder.embedding(tokens), []
    parts = states.split(decoder.lstm.hidden_size, 1)
    for layer, (weight, own_weight, bias, own_bias) in enumerate(decoder.lstm.all_weights):
        gates = linear(value, weight, bias) + linear(parts[2 * layer], own_weight, own_bias)
        admit, keep, offered, show = gates.split(decoder.lstm.hidden_size, 1)
        cell = keep.sigmoid() * parts[2 * layer + 1] + admit.sigmoid() * offered.tanh()
        value = show.sigmoid() * cell.tanh()
        grown += [value, cell]
    return decoder.decoder_projector(value), torch.cat(grown, 1)
