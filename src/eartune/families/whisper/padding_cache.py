"""A Whisper's cached padding, made once for each set of weights and kept on disk."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import nn

from eartune.families.whisper.calibration import calibrate, with_new_states
from eartune.families.whisper.network import WhisperNetwork
from eartune.families.whisper.padding import Padding
from eartune.families.whisper.prompts import Prompts
from eartune.paths import cache_folder
from eartune.progress import note, task

FORMAT_VERSION = 1  # of the files, and of the sample and method that they come from
COST = 6.0  # of making one, in passes over a 30 s window
_WHOLE_NUMBERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class PaddingCache:
    def __init__(self, network: WhisperNetwork, prompts: Prompts) -> None:
        self.network, self.prompts = network, prompts
        self.writes = True  # False once the weights are being trained, and will not be met again
        self._weights = ""  # a quick fingerprint of those that `_padding` is for
        self._padding: Padding | None = None
        self._has_failed = False
        self._lock = threading.Lock()

    def is_made(self) -> bool:
        return self._weights == _fingerprint(self.network.model, whole=False) or os.access(
            self._path(), os.R_OK
        )

    def get(self) -> Padding | None:
        """None if no padding passes the check. The caller has put the network in eval mode."""
        with self._lock, torch.inference_mode(False):  # or training could not use what is kept here
            if (weights := _fingerprint(self.network.model, whole=False)) != self._weights:
                self._padding, self._weights = self._read_or_make(self._path()), weights
            if self._padding is None and not self._has_failed:
                self._has_failed = True
                note("With cached padding this model departs from its 30 s window, so it hears 30 s windows.")
            return self._padding and self._padding.to(self.network.device)

    def refreshed(self, padding: Padding) -> Padding:
        with self._exactly():
            return with_new_states(self.network, padding)

    def _path(self) -> Path:
        # Another kind of device rounds otherwise, and may so choose other positions.
        name = f"{_fingerprint(self.network.model)}-{self.network.device.type}"
        return cache_folder() / f"padding-{FORMAT_VERSION}" / name

    def _read_or_make(self, path: Path) -> Padding | None:
        """A file is safetensors, after their SHA-256."""
        with suppress(OSError):
            stored = path.read_bytes()
            if stored[:32] == hashlib.sha256(stored[32:]).digest():
                return Padding.of(load(stored[32:]))
        with self._exactly(), task("Caching Whisper's padding", None):
            padding = calibrate(self.network, self.prompts)
        if self.writes and not _adapters(self.network.model):
            content = save(padding._asdict() if padding else {})
            with suppress(OSError):  # it is then made again next time, as it is if a reader comes too soon
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(hashlib.sha256(content).digest() + content)
        return padding

    @contextmanager
    def _exactly(self) -> Iterator[None]:
        """In float32 whatever the job's precision, unless a user's own model is stored in less."""
        network = self.network
        is_float32 = network.holds_half or all(
            weight.dtype == torch.float32 for weight in network.parameters()
        )
        with (
            torch.no_grad(),
            torch.autocast(network.device.type, enabled=False) if is_float32 else network.autocast(),
        ):
            yield


def _adapters(model: nn.Module) -> list[object]:
    """How each of peft's layers is switched, which changes the model and none of its weights."""
    layers = (layer for layer in model.modules() if "base_layer" in layer._modules)
    return [(layer.disable_adapters, layer.active_adapters, vars(layer).get("scaling")) for layer in layers]


def _fingerprint(model: nn.Module, *, whole: bool = True) -> str:
    """Of a few values of each tensor, which any training changes, and if `whole` of each one's checksum too."""
    parts = []
    for weight in model.parameters():
        bits = weight.detach().reshape(-1).view(_WHOLE_NUMBERS[weight.element_size()])
        parts.append(bits[:: len(bits) // 8 + 1].long())
        if whole:
            parts.append(bits.sum(0, keepdim=True, dtype=bits.dtype).long())
    return hashlib.sha256(
        torch.cat(parts).cpu().numpy().tobytes() + repr(_adapters(model)).encode()
    ).hexdigest()[:32]
