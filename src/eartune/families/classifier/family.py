"""Loading and saving a text classifier."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Self

import transformers
from transformers import PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from eartune.errors import ModelError, OptionError
from eartune.families.classifier import anatomy, export
from eartune.families.classifier.labels import read_labels
from eartune.families.classifier.learner import ClassifierLearner
from eartune.families.classifier.network import ClassifierNetwork
from eartune.families.classifier.reader import ClassifierReader
from eartune.families.classifier.tokens import TextEncoder
from eartune.families.exportable import Classify, Exportable
from eartune.families.family import Family
from eartune.families.predictor import Traits
from eartune.models.record import read_record
from eartune.models.source import Processor, Source, quiet, save_parts
from eartune.options import DecodeOptions, LoadOptions

LOADER = transformers.AutoModelForSequenceClassification


class ClassifierFamily(Family):
    network: ClassifierNetwork
    reader: ClassifierReader
    learner: ClassifierLearner

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, lacking: Collection[str] = ()
    ) -> None:
        config, refusal = model.config, None
        if lacking or not _picks_one_class(config):
            lack = "has no trained head" if lacking else "is a regression or multi-label model"
            refusal = (
                f"{config.name_or_path} {lack}, so it cannot pick a class. "
                f"Train it first: eartune train DATA --model {config.name_or_path} --out RUN"
            )
        max_length = read_record(vars(config)).get("max_length")
        stated = tokenizer.model_max_length if tokenizer.model_max_length != max_length else None
        pad_id, limit = anatomy.choose_pad_id(model, tokenizer), anatomy.token_limit(model, stated)
        texts = TextEncoder(tokenizer, pad_id=pad_id, limit=limit, max_length=max_length)
        self.network = ClassifierNetwork(model, texts, lacking)
        self.reader = ClassifierReader(
            Traits("classifier", "text", labels=read_labels(config)), texts, refusal
        )
        self.learner = ClassifierLearner(self.network, self.reader)
        if not any(weight.is_meta for weight in model.parameters()):
            try:
                with quiet():
                    self.network.choose_padding_side()
            except (IndexError, TypeError, ValueError, RuntimeError) as error:
                raise ModelError(
                    f"{type(model).__name__} cannot classify plain text from this tokenizer: {error}\n"
                    "The tokenizer may be another model's, or the model may need more than text."
                ) from error

    @classmethod
    def recognises(cls, config: PretrainedConfig, options: LoadOptions) -> bool:
        own_code = getattr(config, "auto_map", None) or {}
        known = transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
        return type(config) in known or LOADER.__name__ in own_code

    @classmethod
    def load(cls, source: Source, options: LoadOptions) -> Self:
        if options.decoder or options.length_adapter:
            raise OptionError(
                f"--decoder and --length-adapter go with a speech encoder, and {source.name} is a text model."
            )
        model, lacking = replace(source, options=replace(options, weights=False)).load_model(LOADER)
        if options.weights:
            outside_base = rf"^(?!{re.escape(model.base_model_prefix)}\.)"
            model, lacking = source.load_model(LOADER, may_lack=(outside_base, r"\.pooler\."))
        return cls(model.eval(), source.load_tokenizer(), lacking)

    @classmethod
    def wrap(cls, model: PreTrainedModel, processor: Processor) -> Self:
        if not any("SequenceClassification" in kind.__name__ for kind in type(model).__mro__):
            raise ModelError(f"{type(model).__name__} is no classifier. Load it with {LOADER.__name__}.")
        if not _picks_one_class(model.config):
            raise ModelError("eartune trains classifiers of one class a row, not regression or multi-label.")
        return cls(model, processor.tokenizer)

    def save(self, folder: Path) -> None:
        texts = self.reader.texts
        if texts.max_length is not None:
            texts.tokenizer.model_max_length = texts.max_length  # what `truncation=True` then cuts to
        texts.tokenizer("")  # tokenizer.json would keep the truncation of the latest call
        save_parts(folder, self.model, texts.tokenizer)

    def exportable(self, options: DecodeOptions, kind: type[Exportable]) -> Classify:
        return export.describe(self, options)


def _picks_one_class(config: PretrainedConfig) -> bool:
    return config.num_labels > 1 and config.problem_type in (None, "single_label_classification")
