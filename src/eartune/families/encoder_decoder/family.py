"""Loading, joining and saving a speech encoder-decoder."""

from pathlib import Path
from typing import Self

import transformers
from transformers import PretrainedConfig, PreTrainedModel

from eartune.decoding.hypothesis import token_limit
from eartune.errors import ModelError, OptionError
from eartune.families.encoder_decoder import export
from eartune.families.encoder_decoder.decoder import require_decoder
from eartune.families.encoder_decoder.joining import join
from eartune.families.encoder_decoder.learner import EncoderDecoderLearner
from eartune.families.encoder_decoder.network import EncoderDecoderNetwork
from eartune.families.encoder_decoder.reader import MAX_SECONDS, EncoderDecoderReader
from eartune.families.encoder_decoder.spelling import spelling_of
from eartune.families.encoder_decoder.tokens import mend_ids
from eartune.families.exportable import EncodeAndStep, Exportable
from eartune.families.family import Family
from eartune.families.predictor import Traits
from eartune.models.source import Processor, Source, save_parts
from eartune.models.wav2vec2.encoder import MASK_EMBEDDING, SpeechEncoder, require_supported
from eartune.options import DecodeOptions, LoadOptions
from eartune.progress import note

MODEL_TYPE = "speech-encoder-decoder"


class EncoderDecoderFamily(Family):
    network: EncoderDecoderNetwork
    reader: EncoderDecoderReader
    learner: EncoderDecoderLearner

    def __init__(self, model: PreTrainedModel, processor: Processor, is_new: bool = False) -> None:
        self.network = EncoderDecoderNetwork(model, SpeechEncoder(model.encoder, processor.feature_extractor))
        self.tokens, self._mended = mend_ids(model, processor.tokenizer, self.network.decoder.positions)
        tokens, features = self.tokens, self.network.encoder.features
        self.reader = EncoderDecoderReader(
            Traits("Encoder-decoder", "speech", MAX_SECONDS, features.min_seconds),
            tokens.start,
            tokens.end,
            tokens.text,
            lambda samples: token_limit(features.frames(samples) * features.frame_seconds, tokens.room),
            lambda: spelling_of(tokens, self.network.decoder.vocabulary_size),
            tokens.is_text,
        )
        self.learner = EncoderDecoderLearner(self.network, tokens, is_new)

    @classmethod
    def recognises(cls, config: PretrainedConfig, options: LoadOptions) -> bool:
        return config.model_type == MODEL_TYPE or options.decoder is not None

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        is_new = source.config.model_type != MODEL_TYPE
        if is_new:
            model, tokenizer, lacking = join(source, options)
        else:
            _check_saved(source, options)
            model, lacking = source.load_model(
                transformers.SpeechEncoderDecoderModel, may_lack=[MASK_EMBEDDING]
            )
            tokenizer = source.load_tokenizer()
        family = cls(model, Processor(tokenizer, source.find_feature_extractor()), is_new)
        family.network.encoder.initialise_lacking(lacking)
        family.network.untrained = [
            module
            for name, module in model.named_modules()
            if (own := {key for key, _ in module.named_parameters(name)}) and own <= lacking
            if not any(module.children())
        ]
        return family

    @classmethod
    def wrap(cls, model: PreTrainedModel, processor: Processor) -> Self:
        family = cls(model, processor)
        family.network.encoder.draws_masks = True
        if family._mended:
            note(f"Set in both the model's config and its generation config: {', '.join(family._mended)}.")
        return family

    def save(self, folder: Path) -> None:
        self.model.generation_config.max_length = self.network.decoder.positions  # or `generate` stops at 20
        features = self.network.encoder.features
        # Without a processor's file, AutoProcessor gives back the tokenizer alone.
        kind = transformers.Wav2Vec2BertProcessor if features.filter_banks else transformers.Wav2Vec2Processor
        save_parts(folder, self.model, kind(features.extractor, self.tokens.tokenizer), features.extractor)

    def exportable(self, options: DecodeOptions, kind: type[Exportable]) -> EncodeAndStep:
        return export.describe(self, options)


def _check_saved(source: Source, options: LoadOptions) -> None:
    if options.decoder:
        raise ModelError(f"{source.name} has a decoder of its own. Leave --decoder out.")
    require_supported(source.config.encoder)
    require_decoder(source.config.decoder)
    if options.length_adapter and not getattr(source.config.encoder, "add_adapter", False):
        raise OptionError(f"{source.name} was joined without a length adapter. Leave --length-adapter out.")
