"""Teaching a joined decoder the transcripts."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from eartune.data.example import Example, Problem
from eartune.families.encoder_decoder.network import EncoderDecoderNetwork
from eartune.families.encoder_decoder.reader import MAX_SECONDS
from eartune.families.encoder_decoder.tokens import Tokens
from eartune.families.learner import (
    SEGMENT,
    DataSize,
    Item,
    Learner,
    Loss,
    Recipe,
    next_token_logits,
    next_token_loss,
)
from eartune.models.batch import Batch, padded_labels
from eartune.models.dropout import set_dropout_rates
from eartune.options import TrainSettings
from eartune.progress import note, warn

BASE_WEIGHTS = 250e6  # wav2vec2-base with bert-base
BASE_RATE = 1e-4
LORA_RATE_FACTOR = 3  # less than usual, because new cross-attention trains in full at the same rate


class EncoderDecoderLearner(Learner):
    may_ignore_audio = True

    def __init__(self, network: EncoderDecoderNetwork, tokens: Tokens, is_new: bool) -> None:
        self.network, self.encoder, self.tokens = network, network.encoder, tokens
        self._is_new = is_new  # joined just now, and not yet trained
        self.has_style = not is_new
        self._is_prepared = self._has_warned_of_unknown = False

    def faults(self, example: Example, settings: TrainSettings) -> Iterator[Problem]:
        yield from self.encoder.faults(example)
        if (example.seconds or 0.0) > MAX_SECONDS + self.encoder.features.frame_seconds / 2:
            what = (
                f"The audio lasts {example.seconds:.1f} s, and the model hears {MAX_SECONDS:.0f} s at a time."
            )
            yield Problem.error(example, "too_long", what, SEGMENT)
        # Capitals take far more tokens than the lower case that an all-capitals corpus is trained in.
        yield from self.tokens.faults(example, lower_case=example.text.isupper() and not self._is_prepared)

    def decode_labels(self, ids: Sequence[int]) -> str:
        ids = self.tokens.check_labels(ids)
        unknown = self.tokens.tokenizer.unk_token_id
        if unknown in ids and unknown != self.tokens.end and not self._has_warned_of_unknown:
            self._has_warned_of_unknown = True
            warn(
                f"Some labels hold {self.tokens.tokenizer.unk_token}. What it stood for is lost and left out."
            )
        return self.tokens.text(ids)

    def can_score(self, examples: Sequence[Example]) -> bool:
        return not self._is_new or self._is_prepared

    def starts_trained(self) -> bool:
        return not self._is_new

    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        weights = sum(parameter.numel() for parameter in self.network.parameters())
        lr = BASE_RATE * min(1.0, math.sqrt(BASE_WEIGHTS / weights))
        if not self._is_new:
            lr /= 3
        if settings.lora:
            lr *= LORA_RATE_FACTOR
        if self._is_new:
            # Cross-attention takes thousands of updates to find its alignment, but little audio is soon known
            # by heart: ten minutes get at most 22 epochs, and an hour 39.
            by_heart = round(10 * (size.seconds / 60) ** (1 / 3))
            epochs = max(10, min(by_heart, size.epochs_for(5000, settings)))
        else:
            epochs = min(6, max(3, size.epochs_for(400, settings)))
        return Recipe(lr, epochs, size.batch_seconds)

    def prepare(self, examples: Sequence[Example], settings: TrainSettings, steps: int) -> None:
        self._is_prepared = True
        if self._is_new:
            note(
                "The decoder's cross-attention starts untrained on speech, and needs much data: think of a "
                "hundred hours for open speech. With less, CTC (leave --decoder out) or Whisper does better."
            )
        capitals = " ".join(example.text for example in examples).isupper()
        if capitals and self.tokens.spell("A") != self.tokens.spell("a"):
            self.tokens.lower_case = True
            note("The transcripts are all capitals, which the decoder rarely saw, so it learns lower case.")
        self.encoder.freeze_front_end()
        if settings.freeze == "encoder":
            # The mask embedding belongs to no part, and a frozen encoder's input is never masked.
            for parameter in self.encoder.base.parameters(recurse=False):
                parameter.requires_grad_(False)
        if settings.dropout is not None:
            set_dropout_rates(self.network.model, settings.dropout)
            self.encoder.set_layer_drop(settings.dropout)

    def allows_speed(self, example: Example, speed: float) -> bool:
        seconds = (example.seconds or 0.0) / speed
        return seconds <= MAX_SECONDS and self.encoder.features.min_seconds * 2 <= seconds

    def collate(self, items: Sequence[Item], device: torch.device) -> Batch:
        rows = [[*self.tokens.spell(item.unit.example.text), self.tokens.end] for item in items]
        # Padding is told by position, because GPT-2's pad and end tokens share an id.
        return {"labels": padded_labels(rows), **self.network.collate_audio(items, device)}

    def loss(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Loss:
        tokens = self.tokens
        return next_token_loss(
            self.network, batch, encoded, start=tokens.start, end=tokens.end, pad=tokens.pad
        )

    def logits(self, batch: Batch) -> Sequence[Tensor]:
        tokens = self.tokens
        return next_token_logits(self.network, batch, start=tokens.start, end=tokens.end, pad=tokens.pad)
