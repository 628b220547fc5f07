"""Copies to a device that do not wait for it. A plain `.to(device)` waits for all that a GPU has queued."""

import torch
from torch import Tensor


def to_device(values: Tensor, device: torch.device) -> Tensor:
    if values.is_cpu and device.type == "cuda":
        # torch keeps the pinned memory until the copy is done, and then uses it again.
        return values.contiguous().pin_memory().to(device, non_blocking=True)
    return values.to(device)


class Constant:
    """Values that are copied once to each device that asks. Unlike a buffer, they never take a model's dtype."""

    def __init__(self, values: Tensor) -> None:
        self._values = values
        self._copies = {values.device: values}

    def on(self, device: torch.device) -> Tensor:
        if device not in self._copies:
            with torch.inference_mode(False):  # training may use the copy later
                self._copies[device] = to_device(self._values, device)
        return self._copies[device]


def true_places(mask: Tensor, device: torch.device) -> Tensor:
    """Counted along the flattened mask, on the host: a device would have to be asked how many there are."""
    return to_device(mask.cpu().flatten().nonzero()[:, 0], device)


def selected(values: Tensor, mask: Tensor) -> Tensor:
    """`values[mask]`, for a (rows, positions) mask on the host."""
    return values.reshape(mask.numel(), *values.shape[2:]).index_select(0, true_places(mask, values.device))
