"""A classifier's parts, found by structure because every architecture names them anew."""

import re

from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.pytorch_utils import Conv1D

from eartune.errors import ModelError

NO_LIMIT = 1_000_000  # tokenizers say 1e30 where they know of none
_DROPOUT = re.compile(r"dropout|pdrop$|drop_prob$")


def head_modules(model: PreTrainedModel) -> list[nn.Module]:
    """All that has weights and lies outside the base model."""
    return [part for part in model.children() if part is not model.base_model and list(part.parameters())]


def output_layer(model: PreTrainedModel) -> tuple[str, nn.Linear]:
    """The layer that gives the logits, with its name."""
    layers = [
        (name, layer)
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear) and layer.out_features == model.config.num_labels
    ]
    outside = [entry for entry in layers if not entry[0].startswith(f"{model.base_model_prefix}.")]
    if not layers:
        raise ModelError(f"{type(model).__name__} has no linear output layer to fit to your classes.")
    return (outside or layers)[-1]


def rebuild_output_layer(model: PreTrainedModel, classes: int, kept: dict[int, int]) -> None:
    """Give the model `classes` outputs. `kept` maps a new class to the old one whose weights it takes."""
    name, old = output_layer(model)
    # Drawn on the CPU, so that the seed gives the same head on any device.
    new = nn.Linear(old.in_features, classes, bias=old.bias is not None, device="cpu", dtype=old.weight.dtype)
    nn.init.normal_(new.weight, std=0.02)
    if new.bias is not None:
        nn.init.zeros_(new.bias)
    new.to(old.weight.device).train(old.training)
    for target, source in zip(new.parameters(), old.parameters(), strict=True):
        target.detach()[list(kept)] = source.detach()[list(kept.values())]
    model.set_submodule(name, new)
    for module in model.modules():
        if "num_labels" in vars(module):
            module.num_labels = classes


def base_layers(model: PreTrainedModel) -> list[nn.Module]:
    """The base model's dense layers, without its pooler."""
    return [
        layer
        for name, layer in model.base_model.named_modules()
        if isinstance(layer, nn.Linear | Conv1D) and "pooler" not in name.split(".")
    ]


def token_limit(model: PreTrainedModel, stated: int | None) -> int | None:
    """The most tokens that the model can read, given what its tokenizer states."""
    limits = [stated, getattr(model.config.get_text_config(), "max_position_embeddings", None)]
    for name, table in model.named_modules():
        # RoBERTa and its kin count positions from after the padding id.
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            limits.append(len(table.weight) - table.padding_idx - 1)
    return min((limit for limit in limits if limit and 0 < limit < NO_LIMIT), default=None)


def choose_pad_id(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> int:
    """Make sure that model and tokenizer both have a padding token. GPT-2 and Llama come without one."""
    config = model.config.get_text_config()
    candidates = (
        getattr(config, "pad_token_id", None),
        tokenizer.pad_token_id,
        tokenizer.eos_token_id,
        tokenizer.unk_token_id,
        0,
    )
    size = getattr(config, "vocab_size", None) or len(tokenizer)
    config.pad_token_id = next(token for token in candidates if token is not None and 0 <= token < size)
    if tokenizer.pad_token_id is None:
        tokenizer.pad_token = tokenizer.convert_ids_to_tokens(config.pad_token_id)
    return int(config.pad_token_id)


def set_dropout_rates(model: PreTrainedModel, rate: float) -> None:
    """Set the rates that layers keep as plain numbers, as BART and most attention layers do."""
    for module in model.modules():
        for name, value in list(vars(module).items()):
            is_rate = isinstance(value, int | float) and not isinstance(value, bool)
            if is_rate and (_DROPOUT.search(name) or (name == "layerdrop" and rate == 0)):
                setattr(module, name, rate)
