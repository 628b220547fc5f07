"""Loading and saving a transducer."""

from pathlib import Path
from typing import Self

import transformers
from transformers import FeatureExtractionMixin, PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from eartune.decoding.transducer import TransducerRules
from eartune.families.exportable import Exportable, Transduce
from eartune.families.family import Family
from eartune.families.predictor import Traits
from eartune.families.transducer import export
from eartune.families.transducer.learner import TransducerLearner
from eartune.families.transducer.network import TransducerNetwork
from eartune.families.transducer.reader import TransducerReader
from eartune.families.vocabulary.subwords import Subwords
from eartune.longform.alignment.words import WordSpeller
from eartune.models.parakeet.encoder import FastConformer
from eartune.models.parakeet.files import load_parakeet, save_parakeet
from eartune.models.source import Processor, Source
from eartune.options import SAMPLING_RATE, DecodeOptions, LoadOptions

CLASSES = {"parakeet_rnnt": "ParakeetForRNNT", "parakeet_tdt": "ParakeetForTDT"}


class TransducerFamily(Family):
    network: TransducerNetwork
    reader: TransducerReader
    learner: TransducerLearner

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        extractor: FeatureExtractionMixin | None,
    ) -> None:
        config, encoder = model.config, FastConformer(model.encoder, extractor)
        self.network = TransducerNetwork(model, encoder)
        rules = TransducerRules(
            blank=config.blank_token_id,
            durations=self.network.durations,
            most_symbols=config.max_symbols_per_step,
            state_width=config.num_decoder_layers * 2 * config.decoder_hidden_size,
            frame_samples=round(encoder.frame_seconds * SAMPLING_RATE),
        )
        traits = Traits("transducer", "speech", min_seconds=encoder.features.min_seconds, times_words=True)
        self.reader = TransducerReader(traits, Subwords.of(tokenizer, config.vocab_size, rules.blank), rules)
        self.learner = TransducerLearner(self.network, self.reader)

    @classmethod
    def recognises(cls, config: PretrainedConfig, options: LoadOptions) -> bool:
        return config.model_type in CLASSES

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        return cls(*load_parakeet(source, getattr(transformers, CLASSES[source.config.model_type])))

    @classmethod
    def wrap(cls, model: PreTrainedModel, processor: Processor) -> Self:
        family = cls(model, *processor)
        family.learner.is_fixed = True
        return family

    def save(self, folder: Path) -> None:
        vocabulary = self.reader.vocabulary
        processor = Processor(vocabulary.tokenizer(), self.network.features.extractor)
        save_parakeet(folder, self.model, processor, vocabulary.tokens[vocabulary.blank_id])

    def speller(self, language: str | None) -> WordSpeller:
        return WordSpeller(self.reader.vocabulary.ids)

    def exportable(self, options: DecodeOptions, kind: type[Exportable]) -> Transduce:
        return export.describe(self, options)
