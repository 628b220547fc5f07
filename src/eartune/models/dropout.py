"""Setting a model's dropout."""

from torch import nn


def set_dropout_rates(model: nn.Module, rate: float) -> None:
    """Override the rates that layers keep as plain numbers, where they use no `nn.Dropout`."""
    for module in model.modules():
        for name in ("dropout", "activation_dropout", "attention_dropout", "layerdrop"):
            if isinstance(getattr(module, name, None), int | float):
                setattr(module, name, rate)
