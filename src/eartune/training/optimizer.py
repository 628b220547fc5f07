"""AdamW with warm-up and linear decay, whose state is plain named tensors."""

import torch
from torch import Tensor

from eartune.families.learner import Recipe


def rate_at(step: int, steps: int, peak: float, warmup_share: float) -> float:
    """For a step counted from 1. No step has a rate of zero."""
    warmup = max(1, min(round(steps * warmup_share), 2000))
    return peak * min(step / warmup, (steps - step + 1) / (steps - warmup + 1))


class Optimizer:
    def __init__(self, parameters: dict[str, Tensor], recipe: Recipe) -> None:
        self.parameters = parameters
        weight_decay = recipe.weight_decay
        groups = [
            {
                "params": [value for value in parameters.values() if value.ndim > 1],
                "weight_decay": weight_decay,
            },
            {"params": [value for value in parameters.values() if value.ndim <= 1], "weight_decay": 0.0},
        ]
        self._adam = torch.optim.AdamW([group for group in groups if group["params"]], fused=True)

    def step(self, rate: float) -> None:
        for group in self._adam.param_groups:
            group["lr"] = rate
        self._adam.step()

    def clear_gradients(self) -> None:
        self._adam.zero_grad()

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{kind}/{name}": value
            for name, parameter in self.parameters.items()
            for kind, value in self._adam.state.get(parameter, {}).items()
        }

    def place_for(self, key: str, like: Tensor) -> Tensor:
        """Where the one of `tensors` with this key is to be restored."""
        kind, name = key.split("/", 1)
        parameter = self.parameters[name]
        # The fused kernel takes a moment to be laid out as its parameter is.
        place = torch.empty_like(like if kind == "step" else parameter, device=parameter.device)
        self._adam.state[parameter][kind] = place
        return place
