"""What Parakeet's families share, whatever the head: its folder, and how it aligns."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, Self

import transformers
from transformers import FeatureExtractionMixin, PreTrainedModel, PreTrainedTokenizerBase

from eartune.errors import OptionError
from eartune.families.family import Family
from eartune.families.vocabulary.learner import SpellingLearner
from eartune.families.vocabulary.reader import SpellingReader
from eartune.longform.alignment.words import WordSpeller
from eartune.models.source import Processor, Source, save_parts
from eartune.options import LoadOptions

CLASSES = {
    "parakeet_ctc": "ParakeetForCTC",
    "parakeet_rnnt": "ParakeetForRNNT",
    "parakeet_tdt": "ParakeetForTDT",
}


class ParakeetFamily(Family):
    reader: SpellingReader[Any]
    learner: SpellingLearner

    @abstractmethod
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        extractor: FeatureExtractionMixin | None,
    ) -> None: ...

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        if options.length_adapter:
            raise OptionError("--length-adapter shortens what a decoder reads, so it goes with --decoder.")
        tokenizer, model_class = (
            source.load_tokenizer(),
            getattr(transformers, CLASSES[source.config.model_type]),
        )
        model, _ = source.load_model(model_class, may_lack=["num_batches_tracked"])
        return cls(model, tokenizer, source.find_feature_extractor())

    @classmethod
    def wrap(cls, model: PreTrainedModel, processor: Processor) -> Self:
        family = cls(model, *processor)
        family.learner.is_fixed = True
        return family

    def save(self, folder: Path) -> None:
        """With the whole processor: the tokenizer alone collapses repeats, which is wrong for a transducer."""
        vocabulary = self.reader.vocabulary
        processor = transformers.ParakeetProcessor(
            self.learner.encoder.features.extractor,
            vocabulary.tokenizer(),
            blank_token=vocabulary.tokens[vocabulary.blank_id],
            decoder_type=self.model.config.model_type.removeprefix("parakeet_"),
        )
        save_parts(folder, self.model, processor)

    def speller(self, language: str | None) -> WordSpeller:
        return WordSpeller(self.reader.vocabulary.ids)
