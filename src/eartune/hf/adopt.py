"""A user's own model and processor, as a family."""

from typing import Any

import transformers
from torch import nn

from eartune.errors import ModelError
from eartune.families.family import Family
from eartune.families.registry import family_of
from eartune.models.source import Processor
from eartune.options import LoadOptions


def adopt(model: nn.Module, processor: Processor) -> Family:
    """The family works on the model in place, so the user's optimizer and adapters stay attached."""
    inner = inner_model(model)
    return family_of(inner.config, LoadOptions()).wrap(inner, processor)


def inner_model(model: Any) -> transformers.PreTrainedModel:
    """The transformers model inside a compiled or peft one. LoRA and its kin live in its layers."""
    model = getattr(model, "_orig_mod", model)
    if is_peft(model):
        if model.active_peft_config.is_prompt_learning:
            raise ModelError("Prompt and prefix tuning are not supported. Use LoRA, or the stock Trainer.")
        model = model.get_base_model()
    if not isinstance(model, transformers.PreTrainedModel):
        raise ModelError(f"The model is a {type(model).__name__}. Pass a transformers model, or a peft one.")
    return model


def is_peft(model: object) -> bool:
    return hasattr(type(model), "get_base_model")


def find_processor(*candidates: object) -> Processor:
    """The tokenizer and feature extractor among processors, collators and the things themselves.

    Scripts often give Trainer only the feature extractor, and the whole processor to their collator.
    """
    holders = [held for given in candidates for held in (given, getattr(given, "processor", None))]

    def first(kind: type, name: str) -> Any:
        found = (part for holder in holders for part in (holder, getattr(holder, name, None)))
        return next((part for part in found if isinstance(part, kind)), None)

    tokenizer = first(transformers.PreTrainedTokenizerBase, "tokenizer")
    if tokenizer is None:
        raise ModelError(
            "There is no tokenizer to make and read labels with. Pass the model's processor or tokenizer: "
            "Collator(model, processor), or Trainer(..., processing_class=processor)."
        )
    extractor = first(transformers.FeatureExtractionMixin, "feature_extractor")
    return Processor(tokenizer, extractor)
