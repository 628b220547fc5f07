"""Loading and saving Whisper."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from transformers import (
    GenerationConfig,
    PretrainedConfig,
    PreTrainedModel,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
)

from eartune.data.example import Example
from eartune.errors import ModelError
from eartune.families.exportable import WhisperCheckpoint
from eartune.families.family import Family
from eartune.families.whisper import export
from eartune.families.whisper.learner import WhisperLearner
from eartune.families.whisper.network import WhisperNetwork
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.reader import WhisperReader
from eartune.families.whisper.windows import FRAME, FULL_WINDOW
from eartune.models.source import Processor, Source, save_parts
from eartune.models.spectra import LogMel
from eartune.options import DecodeOptions, LoadOptions


class WhisperFamily(Family):
    network: WhisperNetwork
    reader: WhisperReader
    learner: WhisperLearner

    def __init__(self, model: PreTrainedModel, processor: Processor) -> None:
        config, (tokenizer, extractor) = model.config, processor
        if config.max_source_positions * FRAME != FULL_WINDOW or config.activation_function != "gelu":
            raise ModelError(
                "This Whisper was altered: eartune needs the stock 30 s window and GELU activation."
            )
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise ModelError("Whisper's labels need its tokenizer: pass the WhisperProcessor.")
        if extractor is None or extractor.feature_size != config.num_mel_bins:
            extractor = WhisperFeatureExtractor(feature_size=config.num_mel_bins)
        self.processor = Processor(tokenizer, extractor)
        self.prompts = Prompts(
            tokenizer.backend_tokenizer, config.to_dict(), model.generation_config.to_dict()
        )
        self.network = WhisperNetwork(
            model, LogMel(extractor.mel_filters, extractor.n_fft, extractor.hop_length)
        )
        self.reader = WhisperReader(self.prompts)
        self.learner = WhisperLearner(self.network, self.reader)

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
        return cls(model, Processor(source.load_tokenizer(), source.find_feature_extractor()))

    @classmethod
    def wrap(cls, model: PreTrainedModel, processor: Processor) -> Self:
        family, tokenizer = cls(model, processor), processor.tokenizer
        prompts = family.prompts
        # The usual script names the language on the processor, and builds its labels with it.
        named = Example(language=getattr(tokenizer, "language", None), task=getattr(tokenizer, "task", None))
        prompts.language, prompts.task = prompts.settle(named)
        prompts.fitted = None  # Trainer goes on with 30 s windows only
        model.model.encoder.embed_positions.requires_grad_(False)
        family.network.draws_masks = True
        return family

    def save(self, folder: Path) -> None:
        self.prompts.write(self.model)
        save_parts(folder, self.model, *self.processor)

    def exportable(self, options: DecodeOptions) -> WhisperCheckpoint:
        return export.describe(self, options)
