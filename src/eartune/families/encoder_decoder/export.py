"""A speech encoder-decoder as an encoder of one clip and a cached step."""

import bisect
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from eartune.decoding.spelling import Spelling
from eartune.errors import OptionError
from eartune.families.encoder_decoder.reader import EncoderDecoderReader
from eartune.families.exportable import DecodingRules, EncodeAndStep, limits_table
from eartune.families.predictor import Traits
from eartune.models.wav2vec2.export import ClipEncoder
from eartune.options import SAMPLING_RATE, DecodeOptions

if TYPE_CHECKING:
    from transformers import DynamicCache, EncoderDecoderCache

    from eartune.families.encoder_decoder.decoder import TextDecoder
    from eartune.families.encoder_decoder.family import EncoderDecoderFamily
    from eartune.families.encoder_decoder.network import EncoderDecoderNetwork


def describe(family: "EncoderDecoderFamily", options: DecodeOptions) -> EncodeAndStep:
    if options.task == "translate":
        raise OptionError("Only Whisper can be told to translate. Leave --task out.")
    network, reader = family.network, family.reader
    return EncodeAndStep(
        package="encoder_decoder",
        traits=replace(reader.traits, language=options.language),
        rules=DecodingRules(
            prefix=[reader.start],
            end=reader.end,
            limits=limits_table(reader.limit_of, reader.traits),
            frame_samples=round(network.encoder.frame_seconds * SAMPLING_RATE),
        ),
        encoder=_Encoder(network, reader.start),
        step=_Step(network.decoder),
        spelling=reader.spelling(),
    )


class _Encoder(nn.Module):
    def __init__(self, network: "EncoderDecoderNetwork", start: int) -> None:
        super().__init__()
        self.clip, self.projection = ClipEncoder(network.encoder), network.projection
        self.decoder, self.model, self.start = network.decoder, network.decoder.model, start

    def forward(self, samples: Tensor) -> list[Tensor]:
        # Each decoder makes its cross-attention keys in its own way, so they are taken from a first step.
        # The rest of that step leads to no output, and is left out of the graph.
        hidden = self.projection(self.clip(samples))
        real = torch.ones_like(hidden[:, :, 0], dtype=torch.bool)
        _, cache = _run(self.decoder, torch.tensor([[self.start]]), hidden, real, [], [])
        return [tensor.contiguous() for tensor in _tensors(cache.cross_attention_cache)]


class _Step(nn.Module):
    def __init__(self, decoder: "TextDecoder") -> None:
        super().__init__()
        self.decoder, self.model = decoder, decoder.model

    def forward(
        self, tokens: Tensor, past: list[Tensor], memory: list[Tensor], frames: Tensor
    ) -> list[Tensor]:
        real = torch.arange(memory[0].shape[2]) < frames[:, None]
        # Once keys and values are cached, only the shape of the encoder's output is read.
        states, cache = _run(self.decoder, tokens, memory[0][:, 0], real, past, memory)
        return [self.decoder.project(states[:, -1]), *_tensors(cache.self_attention_cache)]


def _run(
    decoder: "TextDecoder",
    tokens: Tensor,
    hidden: Tensor,
    real: Tensor,
    past: list[Tensor],
    memory: list[Tensor],
) -> tuple[Tensor, "EncoderDecoderCache"]:
    # Imported here, so that running an export does not wait for transformers.
    from transformers import DynamicCache, EncoderDecoderCache

    from eartune.families.encoder_decoder.decoder import Memory

    caches = DynamicCache(), DynamicCache()
    for held, tensors in zip(caches, (past, memory), strict=True):
        for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
            held.update(keys, values, layer)
            held.layers[layer].keys, held.layers[layer].values = keys, values  # `update` made copies
    cache = EncoderDecoderCache(*caches)
    return decoder.states(tokens, Memory(hidden, real), cache), cache


def _tensors(cache: "DynamicCache") -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> EncoderDecoderReader:
    limit_of = partial(bisect.bisect_right, rules["limits"])
    spelling = Spelling.read(folder)
    return EncoderDecoderReader(
        traits, rules["prefix"][0], rules["end"], spelling.text_of, limit_of, lambda: spelling
    )
