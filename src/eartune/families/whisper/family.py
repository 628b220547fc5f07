"""Loading and saving Whisper."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import torch
from transformers import (
    GenerationConfig,
    PretrainedConfig,
    PreTrainedModel,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
)

from eartune.data.example import Example
from eartune.errors import ModelError
from eartune.families.exportable import Exportable, WhisperCheckpoint
from eartune.families.family import Family
from eartune.families.predictor import Input
from eartune.families.whisper import export
from eartune.families.whisper.engine import WhisperEngine
from eartune.families.whisper.learner import WhisperLearner
from eartune.families.whisper.network import WhisperNetwork
from eartune.families.whisper.padding_cache import COST, PaddingCache
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.reader import WhisperReader
from eartune.families.whisper.windows import FRAME, FULL_WINDOW, spared_windows
from eartune.models.source import Processor, Source, save_parts
from eartune.models.spectra import LogMel
from eartune.options import DecodeOptions, LoadOptions, Seconds
from eartune.prediction import Prediction
from eartune.progress import note


class WhisperFamily(Family):
    network: WhisperNetwork
    reader: WhisperReader
    learner: WhisperLearner

    def __init__(self, model: PreTrainedModel, processor: Processor, is_reused: bool = True) -> None:
        config, (tokenizer, extractor) = model.config, processor
        if config.max_source_positions * FRAME != FULL_WINDOW or config.activation_function != "gelu":
            raise ModelError(
                "This Whisper was altered: eartune needs the stock 30 s window and GELU activation."
            )
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise ModelError("Whisper's labels need its tokenizer: pass the WhisperProcessor.")
        if extractor is None or extractor.feature_size != config.num_mel_bins:
            extractor = WhisperFeatureExtractor(feature_size=config.num_mel_bins)
        self.is_reused = is_reused
        self.processor = Processor(tokenizer, extractor)
        self.prompts = Prompts(
            tokenizer.backend_tokenizer, config.to_dict(), model.generation_config.to_dict()
        )
        self.network = WhisperNetwork(
            model, LogMel(extractor.mel_filters, extractor.n_fft, extractor.hop_length)
        )
        self.reader = WhisperReader(self.prompts, has_padding=True)
        self.padding_cache = PaddingCache(self.network, self.prompts)
        self.learner = WhisperLearner(self.network, self.reader, self.padding_cache)

    @classmethod
    def recognises(cls, config: PretrainedConfig, options: LoadOptions) -> bool:
        if config.model_type == "whisper" and (options.decoder or options.length_adapter):
            raise ModelError(
                "Whisper has a decoder of its own. --decoder and --length-adapter go with a wav2vec2-family encoder."
            )
        return bool(config.model_type == "whisper")

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        model, _ = source.load_model(WhisperForConditionalGeneration)
        if not options.weights:
            with suppress(OSError):  # an old checkpoint has none, and what config.json implies serves
                model.generation_config = GenerationConfig.from_pretrained(source.name)
        return cls(
            model, Processor(source.load_tokenizer(), source.find_feature_extractor()), options.is_reused
        )

    @classmethod
    def wrap(cls, model: PreTrainedModel, processor: Processor) -> Self:
        family, tokenizer = cls(model, processor), processor.tokenizer
        prompts = family.prompts
        # The usual script names the language on the processor, and builds its labels with it.
        named = Example(language=getattr(tokenizer, "language", None), task=getattr(tokenizer, "task", None))
        prompts.language, prompts.task = prompts.settle(named)
        prompts.fitted = None  # Trainer does not teach them
        model.model.encoder.embed_positions.requires_grad_(False)
        family.network.is_in_trainer = True
        return family

    def save(self, folder: Path) -> None:
        self.prompts.write(self.model)
        save_parts(folder, self.model, *self.processor)

    def choose_window(self, lengths: Sequence[Seconds | None], options: DecodeOptions) -> str:
        if (kind := self.reader.choose_window(options)) != "cached":
            return kind
        spared = sum(map(spared_windows, lengths))
        if not spared and options.window != "cached":
            return "full"
        if (
            spared < COST
            and options.window != "cached"
            and not (self.is_reused or self.padding_cache.is_made())
        ):
            note(
                "So few clips would not repay caching this model's padding. --window cached does it for good."
            )
            return "full"
        return "cached" if self.padding_cache.get() else "full"

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        window = self.choose_window([item.seconds for item in inputs], options)
        engine = WhisperEngine(self.network, self.padding_cache.get() if window == "cached" else None)
        with torch.inference_mode(), self.network.autocast():
            return self.reader.predict(engine, inputs, replace(options, window=window))

    def exportable(self, options: DecodeOptions, kind: type[Exportable]) -> WhisperCheckpoint:
        # A runtime that converts the checkpoint has an attention of its own, which takes no bias.
        is_cached = kind is not WhisperCheckpoint and self.reader.choose_window(options) == "cached"
        return export.describe(self, options, self.padding_cache.get() if is_cached else None)
