"""Whisper's network as its reader's engine."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from eartune.decoding.search import CachedStepper
from eartune.families.engines import Alignment
from eartune.families.predictor import Input
from eartune.families.whisper.network import WhisperNetwork
from eartune.families.whisper.padding import POSITIONS, Encoded, Padding
from eartune.families.whisper.timing import alignment_heads, token_starts
from eartune.families.whisper.windows import frames_in
from eartune.options import Seconds


@dataclass(frozen=True)
class WhisperEngine:
    network: WhisperNetwork
    padding: Padding | None = None  # with it, the inputs' windows may differ

    @property
    def on_gpu(self) -> bool:
        return self.network.on_gpu

    def encode(self, inputs: Sequence[Input]) -> Encoded:
        frames = [frames_in(item.seconds) for item in inputs]
        padding = self.padding if min(frames) < POSITIONS else None
        windows, longest = torch.tensor(frames, device=self.network.device), max(frames)
        parts, first = [], 0
        while first < len(inputs):
            # A CPU is fastest on about 30 s at a time, whose activations stay in its cache.
            rows = slice(first, None if self.on_gpu else first + POSITIONS // frames[first])
            features = self._features(inputs[rows])
            states = self.network.encoder(features, padding, windows[rows]).states
            parts.append(functional.pad(states, (0, 0, 0, longest - features.shape[2] // 2)))
            first += len(states)
        return Encoded(
            torch.cat(parts), padding and padding.states[-1], padding and padding.bias(windows, longest)
        )

    def _features(self, inputs: Sequence[Input]) -> Tensor:
        window = max(item.seconds for item in inputs)
        if given := [item.features for item in inputs if item.features is not None]:
            return torch.stack(given)[:, :, : 2 * frames_in(window)]
        return self.network.features([item.samples for item in inputs if item.samples is not None], window)

    def stepper(self, encoded: Encoded) -> CachedStepper:
        decoder = self.network.decoder

        def step(tokens: Tensor, past: list[Tensor], memory: list[Tensor]) -> list[Tensor]:
            states, grown = decoder.step(tokens, past, memory, *memory[len(past) :])
            return [self.network.project(states), *grown]

        return CachedStepper(
            step, decoder.memory(encoded), *([] if encoded.bias is None else [encoded.bias.clone()])
        )

    def align(
        self, encoded: Encoded, row: int, prefix: list[int], tokens: list[int], seconds: Seconds
    ) -> Alignment:
        heads, are_named = alignment_heads(self.network.model)
        ids = torch.tensor([prefix + tokens], device=self.network.device)
        layers = enumerate(self.network.decoder.cross_scores(ids, encoded.row(row)))
        scores = torch.stack([each[0, head] for at, each in layers for layer, head in heads if layer == at])
        kept = len(self.padding.positions) if self.padding and encoded.bias is not None else 0
        # The position before a token is the one that listens for it, and the last listens for the end.
        return Alignment(
            token_starts(scores[:, len(prefix) - 1 :, kept : kept + max(1, frames_in(seconds))], are_named)
        )
