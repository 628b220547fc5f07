"""Whisper as an encoder and a cached step, and its reader again once it is exported."""

import bisect
import copy
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from eartune.data.example import Example
from eartune.decoding.hypothesis import token_limit
from eartune.decoding.spelling import Spelling
from eartune.families.exportable import DecodingRules, WhisperCheckpoint, limits_table
from eartune.families.predictor import Traits
from eartune.families.whisper.network import Decoder, Encoder
from eartune.families.whisper.padding import Padding
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.reader import WhisperReader
from eartune.families.whisper.timing import alignment_heads
from eartune.families.whisper.windows import FRAME, FULL_WINDOW, SCANT_TEXT, UNSURE_TEXT, decoding_window
from eartune.models.spectra import LogMel
from eartune.options import SAMPLING_RATE, DecodeOptions, Seconds

if TYPE_CHECKING:
    from eartune.families.whisper.family import WhisperFamily

SETTINGS_FILE = "whisper.json"


def describe(family: "WhisperFamily", options: DecodeOptions, padding: Padding | None) -> WhisperCheckpoint:
    prompts = copy.copy(family.prompts)
    prompts.language, prompts.task = prompts.settle(Example(), options)
    # A shallow copy shares the weights, and leaves the source's own language as it is.
    model = copy.copy(family.model)
    model.config, model.generation_config = copy.deepcopy((model.config, model.generation_config))
    prompts.write(model)
    settings = {"config": model.config.to_dict(), "generation": model.generation_config.to_dict()}
    settings["config"].pop("_name_or_path", None)

    reader, network, extractor = (
        WhisperReader(prompts, bool(padding)),
        family.network,
        family.processor.feature_extractor,
    )
    assert extractor is not None
    log_mel = LogMel(extractor.mel_filters, extractor.n_fft, extractor.hop_length, traced=True)
    tokens = [prompts.tokenizer.id_to_token(id) for id in range(prompts.vocabulary_size)]
    encoder = _Encoder(network.encoder, network.decoder, padding)
    return WhisperCheckpoint(
        package="whisper",
        traits=reader.traits,
        rules=DecodingRules(
            prefix=reader.prefix(Example(), options),
            end=prompts.end,
            limits=limits_table(
                lambda samples: token_limit(samples / SAMPLING_RATE, prompts.room), reader.traits
            ),
            frame_samples=round(FRAME * SAMPLING_RATE),
            suppressed=list(prompts.suppression.always),
            suppressed_first=list(prompts.suppression.first),
            languages=list(prompts.languages.values()),
            windows=_windows(reader.choose_window(options), prompts.fitted),
            cached_padding=bool(padding),
            scant_text=SCANT_TEXT,
            unsure_text=UNSURE_TEXT,
        ),
        files={
            "tokenizer.json": prompts.tokenizer.to_str(),
            SETTINGS_FILE: json.dumps(settings, default=str),
        },
        encoder=nn.Sequential(log_mel, encoder),
        spectrogram=log_mel,
        after_spectrogram=encoder,
        step=_Step(network.decoder, model.proj_out, padding),
        spelling=Spelling.observe(prompts.text_of, tokens),
        model=model,
        processor=family.processor,
        alignment_heads=alignment_heads(model)[0],
        spell=prompts.spell,
    )


def _windows(kind: str, fitted: tuple[Seconds, Seconds] | None) -> list[tuple[int, int]]:
    """`decoding_window` as a table."""

    def window_of(samples: int) -> int:
        return round(decoding_window(samples / SAMPLING_RATE, kind, fitted) * SAMPLING_RATE)

    lengths = range(round(FULL_WINDOW * SAMPLING_RATE) + 1)
    table, shortest = [], 0
    while shortest in lengths:
        window = window_of(shortest)
        shortest = bisect.bisect_right(lengths, window, key=window_of)
        table.append((shortest - 1, window))
    return table


class _Encoder(nn.Module):
    def __init__(self, encoder: Encoder, decoder: Decoder, padding: Padding | None) -> None:
        super().__init__()
        self.encoder, self.decoder, self.padding = encoder, decoder, padding

    def forward(self, features: Tensor) -> list[Tensor]:
        windows = torch.ones(1, dtype=torch.long) * (features.shape[2] // 2)
        return self.decoder.memory(self.encoder(features, self.padding, windows))


class _Step(nn.Module):
    def __init__(self, decoder: Decoder, projection: nn.Module, padding: Padding | None) -> None:
        super().__init__()
        self.decoder, self.projection, self.padding = decoder, projection, padding

    def forward(
        self, tokens: Tensor, past: list[Tensor], memory: list[Tensor], frames: Tensor
    ) -> list[Tensor]:
        bias = None
        if self.padding:
            # No real value is all zeros, so the graph needs no lengths, and takes what it takes without padding.
            kept, lengths = len(self.padding.positions), (memory[1][:, 0].abs().amax(2) > 0).sum(1)
            bias = self.padding.bias(lengths - kept, memory[1].shape[2] - kept)
        states, grown = self.decoder.step(tokens, past, memory, bias)
        return [self.projection(states), *grown]


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> WhisperReader:
    settings = json.loads((folder / SETTINGS_FILE).read_text(encoding="utf-8"))
    prompts = Prompts(Tokenizer.from_file(str(folder / "tokenizer.json")), **settings)
    prompts.language = traits.language  # the generation config names its stand-in, if it has one
    return WhisperReader(prompts, rules.get("cached_padding", False))
