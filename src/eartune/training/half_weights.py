"""Holding frozen weights in the type that autocast would give them at every pass, and getting the exact ones back."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from eartune.families.network import Network


def matrices(model: nn.Module) -> set[Tensor]:
    """The weights of matrix products, which are nearly all of a model. Autocast rounds them anyway.

    Norms, biases, recurrent layers and the convolutions that read audio are small, and some are used in float32.
    """
    return {
        layer._parameters["weight"]  # type: ignore[misc]
        for layer in model.modules()
        if isinstance(layer, nn.Linear | Conv1D)
        or (isinstance(layer, nn.Conv1d) and layer.kernel_size == (1,))
        if "weight" in layer._parameters  # and is not computed from others
    }


class HalfWeights:
    """From when it is made until `restore`, the float32 originals wait on the host."""

    def __init__(self, network: Network) -> None:
        self._network, model = network, network.model
        frozen = matrices(model)
        self._originals: dict[Tensor, Tensor] = {
            weight: weight.detach().cpu()
            for weight in model.parameters()
            if weight in frozen and not weight.requires_grad
        }
        # An embedding that is tied to a projection is among them.
        self._layers: dict[nn.Module, Any] = {
            layer: type(layer)
            for layer in model.modules()
            if layer._parameters.get("weight") in self._originals
        }
        _place(self._originals, network.device, network.autocast_dtype)
        for layer, kind in self._layers.items():
            layer.__class__ = _widening(kind)
        network.holds_half = True

    def restore(self) -> None:
        _place(self._originals, self._network.device, torch.float32)
        for layer, kind in self._layers.items():
            layer.__class__ = kind
        self._network.holds_half = False


def _place(originals: Mapping[Tensor, Tensor], device: torch.device, dtype: torch.dtype | None) -> None:
    # All leave before any arrives, so that the device never holds both, nor the new ones in the old ones' gaps.
    for weight, original in originals.items():
        weight.data = original
    if device.type == "cuda":
        torch.cuda.empty_cache()
    for weight, original in originals.items():
        weight.data = original.to(device, dtype)


@cache
def _widening(kind: type[nn.Module]) -> type[nn.Module]:
    """The same layer, whose weight is float32 to code that has turned autocast off."""

    def weight(layer: Any) -> Tensor:
        held = layer._parameters["weight"]
        return held if torch.is_autocast_enabled(held.device.type) else held.float()

    return type(kind.__name__, (kind,), {"weight": property(weight)})
