"""A classifier as one graph from token ids to logits, with a tokenizer.json that pads and cuts as it needs."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from eartune.data.example import Example
from eartune.errors import ModelError
from eartune.families.classifier.reader import ClassifierReader
from eartune.families.classifier.tokens import TextEncoder
from eartune.families.exportable import Classify, TextRules
from eartune.families.predictor import Traits
from eartune.options import DecodeOptions

if TYPE_CHECKING:
    from eartune.families.classifier.family import ClassifierFamily

# Of unequal lengths, so that the trace takes the path that masks padding.
TRACED_TEXTS = ("a b c d e", "a b")


def describe(family: "ClassifierFamily", options: DecodeOptions) -> Classify:
    family.reader.check(options)
    texts, tokenizer = family.reader.texts, family.reader.texts.tokenizer
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ModelError(
            f"{type(tokenizer).__name__} exists only as Python code in transformers, so an export could not "
            "read text without it. Run the model with eartune.load instead."
        )
    # BART and T5 refuse a batch that mixes pairs with single texts, so their rows go alone too.
    pads = family.network.ignores_padding and not family.model.config.is_encoder_decoder
    rows = [texts.encode(Example(text=text)) for text in (TRACED_TEXTS if pads else TRACED_TEXTS[:1] * 2)]
    example = texts.pad(rows)
    rules = TextRules(
        inputs=list(example),
        pad_id=texts.pad_id,
        padding_side=tokenizer.padding_side,
        pads=pads,
        limit=texts.limit,
        max_length=texts.cut_at(options.max_length),
        unknown_token=tokenizer.unk_token,
    )
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.enable_padding(
        direction=rules.padding_side, pad_id=rules.pad_id, pad_token=backend.id_to_token(rules.pad_id) or ""
    )
    backend.no_truncation()
    if rules.max_length is not None:
        backend.enable_truncation(rules.max_length, direction=tokenizer.truncation_side)
    return Classify(
        package="classifier",
        traits=replace(family.traits, language=options.language),
        rules=rules,
        files={"tokenizer.json": backend.to_str()},
        network=_Logits(family.model, rules.inputs),
        example=example,
    )


class _Logits(nn.Module):
    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)), return_dict=True).logits


def restore(folder: Path, traits: Traits, rules: dict[str, Any]) -> ClassifierReader:
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    cutting = backend.truncation or {}
    backend.no_padding()
    backend.no_truncation()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_input_names=rules["inputs"],
        padding_side=rules["padding_side"],
        truncation_side=cutting.get("direction", "right"),
    )
    tokenizer.unk_token = rules["unknown_token"]
    texts = TextEncoder(
        tokenizer, pad_id=rules["pad_id"], limit=rules["limit"], max_length=rules["max_length"]
    )
    return ClassifierReader(traits, texts)
