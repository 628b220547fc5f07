"""Float32 linear layers through oneDNN, on the CPUs where torch's usual choice is the slower one.

torch multiplies with MKL, which does not use AVX-512 on AMD's processors. oneDNN does, at two to three times the rate.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn


@cache
def prefers_onednn() -> bool:
    abilities = torch.cpu.get_capabilities()
    is_amd = abilities.get("sse4a", False)  # which no other maker has
    return bool(is_amd and abilities["avx512_f"]) and torch.backends.mkldnn.is_available()


def use_onednn(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = OneDnnLinear


class OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _through_onednn(input, self.weight, self.bias)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """For weights that are in no `nn.Linear`."""
    return (_through_onednn if prefers_onednn() else nn.functional.linear)(input, weight, bias)


def _through_onednn(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    is_plain = not torch.jit.is_tracing() and not torch.is_autocast_enabled("cpu")
    if not (is_plain and input.is_cpu and input.dtype == torch.float32 and input.numel()):
        return nn.functional.linear(input, weight, bias)
    return _Linear.apply(input.reshape(-1, input.shape[-1]), weight, bias).view(*input.shape[:-1], -1)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows if weight.requires_grad else None, weight)
        return _product(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), needs, of_weight = context.saved_tensors, context.needs_input_grad, None
        if needs[1]:
            factors = gradient.to_mkldnn(), rows.to_mkldnn()
            of_weight, _ = torch.ops.aten.mkldnn_linear_backward_weights(*factors, weight, False)
        return (
            _product(gradient, weight.T) if needs[0] else None,
            of_weight,
            gradient.sum(0) if needs[2] else None,
        )


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # The public way converts to oneDNN's own tensors and back, which copies them.
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
