"""Loading and saving a wav2vec2-family CTC model."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Self

from transformers import (
    AutoModelForCTC,
    FeatureExtractionMixin,
    PretrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    Wav2Vec2CTCTokenizer,
)

from eartune.errors import ModelError, OptionError
from eartune.families.ctc import export
from eartune.families.ctc.learner import CharacterLearner
from eartune.families.ctc.network import CtcNetwork
from eartune.families.ctc.reader import CtcReader
from eartune.families.exportable import Exportable, FramesToText
from eartune.families.family import Family
from eartune.families.predictor import Input, Traits
from eartune.families.vocabulary.characters import Vocabulary
from eartune.models.own_ngrams import OwnNgrams, find_own_ngrams
from eartune.models.source import Processor, Source, save_parts
from eartune.models.wav2vec2.encoder import ARCHITECTURES, SpeechEncoder, load_pretrained, require_supported
from eartune.options import DecodeOptions, LoadOptions
from eartune.prediction import Prediction
from eartune.progress import note


class CtcFamily(Family):
    network: CtcNetwork
    reader: CtcReader
    learner: CharacterLearner

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase | None,
        extractor: FeatureExtractionMixin | None,
        has_head: bool = True,
    ) -> None:
        self.encoder = encoder = SpeechEncoder(model.base_model, extractor)
        lack = None if has_head else "The checkpoint has no CTC head"
        if not isinstance(tokenizer, Wav2Vec2CTCTokenizer):
            tokenizer = vocabulary = None
            lack = lack or "The checkpoint has no tokenizer of characters for its head"
        elif has_head:
            vocabulary = Vocabulary.of_head(model, tokenizer)
        else:
            vocabulary = Vocabulary.read(tokenizer, max(tokenizer.get_vocab().values()) + 1, None)
        traits = Traits("CTC", "speech", min_seconds=encoder.features.min_seconds, times_words=True)
        self.network = CtcNetwork(model, encoder)
        self.reader = CtcReader(traits, vocabulary, encoder.frame_seconds, lack=lack)
        self.learner = CharacterLearner(self.network, self.reader, tokenizer)
        self._other_languages: dict[str, CtcFamily] = {}
        self._own_ngrams: Callable[[], OwnNgrams | None] = lambda: (
            None
        )  # fetched by a job that decodes with it

    @classmethod
    def recognises(cls, config: PretrainedConfig, options: LoadOptions) -> bool:
        named = config.architectures or ()
        return config.model_type in ARCHITECTURES or any(name.endswith("ForCTC") for name in named)

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        require_supported(source.config)
        if options.length_adapter:
            raise OptionError("--length-adapter shortens what a decoder reads, so it goes with --decoder.")
        source.config.vocab_size = source.config.vocab_size or len(Vocabulary.empty().tokens)
        model, lacking = load_pretrained(source, AutoModelForCTC, ["lm_head"])
        has_head = not any("lm_head" in key for key in lacking)
        family = cls(model, source.find_tokenizer(), source.find_feature_extractor(), has_head)
        family.encoder.initialise_lacking(lacking)
        family._own_ngrams = cache(lambda: find_own_ngrams(source.adapter or source.name))
        return family

    @classmethod
    def wrap(cls, model: PreTrainedModel, processor: Processor) -> Self:
        require_supported(model.config)
        tokenizer = processor.tokenizer
        if not hasattr(model, "lm_head"):
            raise ModelError(f"{type(model).__name__} has no CTC head. Load it with AutoModelForCTC.")
        if not isinstance(tokenizer, Wav2Vec2CTCTokenizer):
            raise ModelError(
                f"A CTC model's labels need its Wav2Vec2CTCTokenizer, not a {type(tokenizer).__name__}. "
                "Pass the processor that holds it."
            )
        if model.lm_head.out_features < tokenizer.vocab_size:
            raise ModelError(
                f"The tokenizer has {tokenizer.vocab_size} tokens and the model's head only "
                f"{model.lm_head.out_features}. Load the model with vocab_size=len(tokenizer), "
                "and ignore_mismatched_sizes=True if it had a head before."
            )
        family = cls(model, tokenizer, processor.feature_extractor)
        family.learner.is_fixed, family.learner.languages = True, None
        family.encoder.draws_masks = True
        if model.config.pad_token_id != (blank := family.reader.blank_id):
            note(f"The model's pad_token_id, which is its blank, is set to the tokenizer's: {blank}.")
            model.config.pad_token_id = blank
        return family

    def save(self, folder: Path) -> None:
        save_parts(folder, self.model, self.learner.tokenizer, self.network.features.extractor)

    def _in_language(self, language: str | None) -> "CtcFamily":
        """Another language of an MMS model is a copy that shares all but its adapters, head and vocabulary."""
        languages = self.learner.languages
        if languages is None or (language or languages.default) == languages.current:
            return self
        language = language or languages.default
        if language not in self._other_languages:
            other = CtcFamily(*languages.copy(), self.network.features.extractor)
            other.learner.select_language(language)
            other.network.autocast_dtype = self.network.autocast_dtype
            self._other_languages[language] = other
        return self._other_languages[language]

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        return Family.predict(self._in_language(options.language), inputs, options)

    def reader_for(self, options: DecodeOptions) -> CtcReader:
        return self.speller(options.language)

    def own_ngrams(self) -> OwnNgrams | None:
        return self._own_ngrams()

    def speller(self, language: str | None) -> CtcReader:
        return self._in_language(language).reader

    def exportable(self, options: DecodeOptions, kind: type[Exportable]) -> FramesToText:
        own = self._in_language(options.language)
        languages = own.learner.languages
        return export.describe(own.network, own.reader, options, languages.current if languages else None)
