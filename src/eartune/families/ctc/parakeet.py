"""Parakeet under a CTC head, whose vocabulary is of subwords."""

from torch import Tensor, nn
from transformers import (
    FeatureExtractionMixin,
    PretrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from eartune.families.ctc import export
from eartune.families.ctc.learner import CtcLearner
from eartune.families.ctc.network import CtcNetwork
from eartune.families.ctc.reader import CtcReader
from eartune.families.exportable import Exportable, FramesToText
from eartune.families.learner import DataSize, Recipe
from eartune.families.parakeet import ParakeetFamily
from eartune.families.predictor import Traits
from eartune.families.vocabulary.head import HeadPlan, grow_rows
from eartune.families.vocabulary.recipe import subword_recipe
from eartune.families.vocabulary.subwords import Subwords
from eartune.models.parakeet.encoder import FastConformer
from eartune.options import DecodeOptions, LoadOptions, TrainSettings


class _Network(CtcNetwork):
    @property
    def head(self) -> nn.Module:
        return self.model.ctc_head

    def score(self, hidden: Tensor) -> Tensor:
        return self.head(hidden)


class _Learner(CtcLearner):
    def recipe(self, size: DataSize, settings: TrainSettings) -> Recipe:
        return subword_recipe(self._change, size, settings)

    def fit_weights(self, plan: HeadPlan) -> None:
        if plan.change != "kept":
            grow_rows(self.network.head, self.reader.vocabulary, plan.vocabulary)
            self.network.untrained = [self.network.head]
            model, blank = self.network.model, plan.vocabulary.blank_id
            model.config.vocab_size, model.config.ctc_zero_infinity = len(plan.vocabulary.tokens), True
            model.config.pad_token_id = model.generation_config.pad_token_id = blank


class ParakeetCtcFamily(ParakeetFamily):
    network: CtcNetwork
    reader: CtcReader
    learner: CtcLearner

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        extractor: FeatureExtractionMixin | None,
    ) -> None:
        encoder = FastConformer(model.encoder, extractor)
        vocabulary = Subwords.of(tokenizer, model.config.vocab_size, model.config.pad_token_id)
        traits = Traits("CTC", "speech", min_seconds=encoder.features.min_seconds, times_words=True)
        self.network = _Network(model, encoder)
        self.reader = CtcReader(traits, vocabulary, encoder.frame_seconds)
        self.learner = _Learner(self.network, self.reader)
        self.learner.has_style = vocabulary.case == "both"

    @classmethod
    def recognises(cls, config: PretrainedConfig, options: LoadOptions) -> bool:
        return bool(config.model_type == "parakeet_ctc")

    def exportable(self, options: DecodeOptions, kind: type[Exportable]) -> FramesToText:
        return export.describe(self.network, self.reader, options)
