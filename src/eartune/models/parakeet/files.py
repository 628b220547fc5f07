"""A Parakeet model's folder."""

from pathlib import Path

import transformers
from transformers import FeatureExtractionMixin, PreTrainedModel, PreTrainedTokenizerBase

from eartune.errors import OptionError
from eartune.models.source import Processor, Source, save_parts


def load_parakeet(
    source: Source, model_class: type[PreTrainedModel]
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase, FeatureExtractionMixin | None]:
    if source.options.length_adapter:
        raise OptionError("--length-adapter shortens what a decoder reads, so it goes with --decoder.")
    tokenizer = source.load_tokenizer()
    model, _ = source.load_model(model_class, may_lack=["num_batches_tracked"])
    return model, tokenizer, source.find_feature_extractor()


def save_parakeet(folder: Path, model: PreTrainedModel, parts: Processor, blank: str) -> None:
    """With the whole processor: the tokenizer alone collapses repeats, which is wrong for a transducer."""
    processor = transformers.ParakeetProcessor(
        parts.feature_extractor,
        parts.tokenizer,
        blank_token=blank,
        decoder_type=model.config.model_type.removeprefix("parakeet_"),
    )
    save_parts(folder, model, processor)
