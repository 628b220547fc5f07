"""A speech encoder-decoder as an encoder of one clip and a cached step."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from eartune.data.example import Example, Problem
from eartune.decoding.search import Stepper, search, token_limit
from eartune.decoding.spelling import Spelling
from eartune.errors import OptionError
from eartune.families.exportable import DecodingRules, Describe, EncodeAndStep, Engine, limits_table
from eartune.families.predictor import Input, Traits
from eartune.models.wav2vec2.export import ClipEncoder
from eartune.options import SAMPLING_RATE, DecodeOptions
from eartune.prediction import Prediction

# What transformers' `clean_up_tokenization_spaces` closes up, in its order.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def exportable(family: Any) -> Describe:
    return partial(_describe, family)


def _describe(family: Any, options: DecodeOptions) -> EncodeAndStep:
    _refuse_translating(options)
    tokens, features = family.tokens, family.encoder.features

    def limit_of(samples: int) -> int:
        return token_limit(features.frames(samples) * features.frame_seconds, tokens.room)

    return EncodeAndStep(
        package="encoder_decoder",
        traits=replace(family.traits, language=options.language or family.traits.language),
        rules=DecodingRules(
            prefix=[tokens.start],
            end=tokens.end,
            limits=limits_table(limit_of, family.traits),
            frame_samples=round(family.encoder.frame_seconds * SAMPLING_RATE),
        ),
        encoder=_Encoder(family),
        step=_Step(family.decoder),
        spelling=_spelling(tokens, family.decoder.vocabulary_size),
    )


def _spelling(tokens: Any, size: int) -> Spelling:
    tokenizer = tokens.tokenizer
    names = [
        None if id in tokens.special else tokenizer.convert_ids_to_tokens(id) for id in range(tokens.size)
    ]

    def untidied(ids: list[int]) -> str:
        return tokenizer.decode([id for id in ids if names[id]], clean_up_tokenization_spaces=False)

    # Versions of transformers differ in which tokenizers obey their setting, so it is tried out.
    apart = tokens.spell("a ' b .")
    tidies = tokens.text(apart) != " ".join(untidied(apart).split())
    return Spelling.observe(
        untidied,
        names + [None] * (size - len(names)),
        replacements=[(spaced, spaced.strip()) for spaced in _SPACED if tidies],
        single_spaces=True,
    )


class _Encoder(nn.Module):
    def __init__(self, family: Any) -> None:
        super().__init__()
        self.clip = ClipEncoder(family.encoder)
        self.projection = getattr(family.model, "enc_to_dec_proj", None) or nn.Identity()
        self.decoder, self.model, self.start = family.decoder, family.decoder.model, family.tokens.start

    def forward(self, samples: Tensor) -> list[Tensor]:
        # Each decoder makes its cross-attention keys in its own way, so they are taken from a first step.
        # The rest of that step leads to no output, and is left out of the graph.
        hidden = self.projection(self.clip(samples))
        heard = torch.ones_like(hidden[:, :, 0], dtype=torch.bool)
        _, cache = _run(self.decoder, torch.tensor([[self.start]]), hidden, heard, [], [])
        return [tensor.contiguous() for tensor in _tensors(cache.cross_attention_cache)]


class _Step(nn.Module):
    def __init__(self, decoder: Any) -> None:
        super().__init__()
        self.decoder, self.model = decoder, decoder.model

    def forward(
        self, tokens: Tensor, past: list[Tensor], memory: list[Tensor], frames: Tensor
    ) -> list[Tensor]:
        heard = torch.arange(memory[0].shape[2]) < frames[:, None]
        # Once keys and values are cached, only the shape of the encoder's output is read.
        states, cache = _run(self.decoder, tokens, memory[0][:, 0], heard, past, memory)
        return [self.decoder.project(states[:, -1]), *_tensors(cache.self_attention_cache)]


def _run(
    decoder: Any, tokens: Tensor, hidden: Tensor, heard: Tensor, past: list[Tensor], memory: list[Tensor]
) -> tuple[Tensor, Any]:
    # Imported here, so that running an export does not wait for transformers.
    from transformers import DynamicCache, EncoderDecoderCache

    from eartune.families.encoder_decoder.decoder import Memory

    caches = DynamicCache(), DynamicCache()
    for held, tensors in zip(caches, (past, memory), strict=True):
        for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
            held.update(keys, values, layer)
            held.layers[layer].keys, held.layers[layer].values = keys, values  # `update` made copies
    cache = EncoderDecoderCache(*caches)
    return decoder.states(tokens, Memory(hidden, heard), cache), cache


def _tensors(cache: Any) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def _refuse_translating(options: DecodeOptions) -> None:
    if options.task == "translate":
        raise OptionError("Only Whisper can be told to translate. Leave --task out.")


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> "JoinedPolicy":
    return JoinedPolicy(Spelling.read(folder), DecodingRules(**rules))


class JoinedPolicy:
    def __init__(self, spelling: Spelling, rules: DecodingRules) -> None:
        self.spelling, self.rules = spelling, rules

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return iter(())

    def prefix(self, example: Example, options: DecodeOptions) -> list[int]:
        _refuse_translating(options)
        return self.rules.prefix

    def written_in(self, example: Example, options: DecodeOptions, prefix: list[int]) -> str | None:
        return None

    def predict(self, engine: Engine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        clips = [item.samples for item in inputs if item.samples is not None]
        prefix = torch.tensor([self.prefix(item.example, options) for item in inputs])
        limits = [bisect.bisect_right(self.rules.limits, len(clip)) for clip in clips]
        stepper = _KeepingFirst(engine.stepper(engine.encode(clips)))
        found = search(stepper, prefix, self.rules.end, limits, options.beams)
        return [
            Prediction(
                self.spelling.text_of(row.tokens),
                stopped=row.stopped,
                logits=first.numpy() if options.logits else None,
            )
            for row, first in zip(found, stepper.first_logits, strict=True)
        ]


class _KeepingFirst:
    def __init__(self, stepper: Stepper) -> None:
        self.stepper = stepper
        self.first_logits: list[Tensor] = []

    def step(self, tokens: Tensor) -> Tensor:
        logits = self.stepper.step(tokens)
        self.first_logits = self.first_logits or list(logits)
        return logits

    def keep(self, rows: Tensor) -> None:
        self.stepper.keep(rows)
