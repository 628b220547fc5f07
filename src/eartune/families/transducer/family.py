"""A transducer's network, reader and learner, put together."""

from transformers import FeatureExtractionMixin, PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from eartune.decoding.transducer import TransducerRules
from eartune.families.exportable import Exportable, Transduce
from eartune.families.parakeet import ParakeetFamily
from eartune.families.predictor import Traits
from eartune.families.transducer import export
from eartune.families.transducer.learner import TransducerLearner
from eartune.families.transducer.network import TransducerNetwork
from eartune.families.transducer.reader import TransducerReader
from eartune.families.vocabulary.subwords import Subwords
from eartune.models.parakeet.encoder import FastConformer
from eartune.options import SAMPLING_RATE, DecodeOptions, LoadOptions


class TransducerFamily(ParakeetFamily):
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
        return config.model_type in ("parakeet_rnnt", "parakeet_tdt")

    def exportable(self, options: DecodeOptions, kind: type[Exportable]) -> Transduce:
        return export.describe(self, options)
