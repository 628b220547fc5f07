"""Whisper as an encoder and a cached step, and its prompts and windows again once it is exported."""

import bisect
import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from eartune.data.example import Example, Problem
from eartune.decoding.search import Stepper, token_limit
from eartune.decoding.spelling import Spelling
from eartune.families.exportable import DETECT, DecodingRules, Describe, EncodeAndStep, Engine, limits_table
from eartune.families.predictor import Input, Traits
from eartune.families.whisper.adapting import write_generation_config
from eartune.families.whisper.network import LogMel, WhisperNetwork
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.transcriber import Transcriber
from eartune.families.whisper.windows import FRAME, FULL_WINDOW, decoding_window
from eartune.models.spectra import PowerSpectrum
from eartune.options import SAMPLING_RATE, DecodeOptions, Seconds
from eartune.prediction import Prediction

SETTINGS_FILE = "whisper.json"


def exportable(family: Any) -> Describe:
    return partial(_describe, family)


def _describe(family: Any, options: DecodeOptions) -> EncodeAndStep:
    prompts = copy.copy(family.prompts)
    prompts.language, prompts.task = prompts.settle(Example(), options)
    # A shallow copy shares the weights, and leaves the source's own language as it is.
    model = copy.copy(family.model)
    model.config, model.generation_config = copy.deepcopy((model.config, model.generation_config))
    write_generation_config(prompts, model)

    backend = Tokenizer.from_str(family.tokenizer.backend_tokenizer.to_str())
    backend.no_padding()
    backend.no_truncation()
    settings = {"config": model.config.to_dict(), "generation": model.generation_config.to_dict()}
    settings["config"].pop("_name_or_path", None)
    tokens = [backend.id_to_token(id) for id in range(prompts.vocabulary_size)]
    network = family.network
    return EncodeAndStep(
        package="whisper",
        traits=replace(family.traits, language=prompts.language, task=prompts.task),
        rules=DecodingRules(
            prefix=WhisperPolicy(prompts).prefix(Example(), options),
            end=prompts.end,
            limits=limits_table(
                lambda samples: token_limit(samples / SAMPLING_RATE, prompts.room), family.traits
            ),
            frame_samples=round(FRAME * SAMPLING_RATE),
            suppressed=prompts.never_decoded,
            suppressed_first=[token for token in prompts.suppressed_first if token < len(tokens)],
            languages=list(prompts.languages.values()),
            windows=_windows(prompts.record.fitted),
        ),
        files={"tokenizer.json": backend.to_str(), SETTINGS_FILE: json.dumps(settings, default=str)},
        encoder=_Encoder(family.log_mel, network),
        step=_Step(network),
        spelling=Spelling.observe(prompts.text_of, tokens),
        stock=lambda: (model, family.tokenizer, family.extractor),
    )


def _windows(fitted: tuple[Seconds, Seconds] | None) -> list[tuple[int, int]]:
    """`decoding_window` as a table."""

    def window_of(samples: int) -> int:
        return round(decoding_window(samples / SAMPLING_RATE, fitted, None) * SAMPLING_RATE)

    lengths = range(round(FULL_WINDOW * SAMPLING_RATE) + 1)
    table, shortest = [], 0
    while shortest in lengths:
        window = window_of(shortest)
        shortest = bisect.bisect_right(lengths, window, key=window_of)
        table.append((shortest - 1, window))
    return table


class _Encoder(nn.Module):
    filters: Tensor

    def __init__(self, log_mel: LogMel, network: WhisperNetwork) -> None:
        super().__init__()
        self.spectrum = PowerSpectrum(log_mel.window.diag(), log_mel.fft_size, log_mel.hop)
        self.register_buffer("filters", log_mel.filters)
        self.margin, self.network = log_mel.fft_size // 2, network

    def forward(self, samples: Tensor) -> list[Tensor]:
        power = self.spectrum(functional.pad(samples[:, None], (self.margin, self.margin), "reflect"))
        mel = (self.filters @ power[:, :, :-1]).clamp(min=1e-10).log10()
        features = (torch.maximum(mel, mel.amax(dim=(1, 2), keepdim=True) - 8.0) + 4.0) / 4.0
        return self.network.remember(self.network.encode(features))


class _Step(nn.Module):
    def __init__(self, network: WhisperNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, tokens: Tensor, past: list[Tensor], memory: list[Tensor], frames: Tensor
    ) -> list[Tensor]:
        logits, grown = self.network.step(tokens, past, memory)
        return [logits, *grown]


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> "WhisperPolicy":
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    settings = json.loads((folder / SETTINGS_FILE).read_text(encoding="utf-8"))
    prompts = Prompts(
        SimpleNamespace(get_vocab=backend.get_vocab, backend_tokenizer=backend),
        SimpleNamespace(**settings["config"]),
        SimpleNamespace(**settings["generation"]),
    )
    prompts.language = traits.language  # the generation config names its stand-in, if it has one
    return WhisperPolicy(prompts)


class WhisperPolicy:
    def __init__(self, prompts: Prompts) -> None:
        self.prompts = prompts

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.prompts.faults(example, options)

    def prefix(self, example: Example, options: DecodeOptions) -> list[int]:
        decoding_window(0.0, self.prompts.record.fitted, options.window)  # refuses a window it never learnt
        language, task = self.prompts.settle(example, options)
        tokens = self.prompts.prefix(language or "en", task)
        return tokens if language else [tokens[0], DETECT, *tokens[2:]]

    def written_in(self, example: Example, options: DecodeOptions, prefix: list[int]) -> str | None:
        language, task = self.prompts.settle(example, options)
        heard = (code for code, token in self.prompts.languages.items() if token in prefix)
        return "en" if task == "translate" else language or next(heard, None)

    def predict(self, engine: Engine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        return _EngineTranscriber(self.prompts, engine).predict(inputs, options)


class _EngineTranscriber(Transcriber):
    def __init__(self, prompts: Prompts, engine: Engine) -> None:
        super().__init__(prompts)
        self.engine = engine

    def encode(self, samples: Tensor) -> Any:
        return self.engine.encode(list(samples.numpy()))

    def stepper(self, encoded: Any) -> Stepper:
        return self.engine.stepper(encoded)
