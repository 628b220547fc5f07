"""Dropout, and setting a model's rate of it."""

import numpy as np
import torch
from torch import Tensor, nn

DRAWS = 2**16  # a dropout rate is rounded to one part in this many


def dropout(values: Tensor, rate: float) -> Tensor:
    """Dropout from 16 bits a value, seeded by torch. torch's own draws take a tenth of a CPU's update."""
    dropped = min(round(rate * DRAWS), DRAWS - 1)
    if not dropped:
        return values
    if not values.is_cpu:
        return nn.functional.dropout(values, rate)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(-(-values.numel() // 4)).view(np.uint16)[: values.numel()]
    scales = np.multiply(draws >= dropped, np.float32(DRAWS / (DRAWS - dropped)), dtype=np.float32)
    return values * torch.from_numpy(scales).view(values.shape).to(values.dtype)


def set_dropout_rates(model: nn.Module, rate: float) -> None:
    """Override the rates that layers keep as plain numbers, where they use no `nn.Dropout`."""
    for module in model.modules():
        for name in ("dropout", "activation_dropout", "attention_dropout", "layerdrop"):
            if isinstance(getattr(module, name, None), int | float):
                setattr(module, name, rate)
