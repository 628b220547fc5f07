"""Silero's voice-activity network, run on many windows at once.

The weights come from the `silero-vad` package, which is never imported: importing it sets torch to one thread
for the whole process, and its own model takes one window a call, which is about 13 times as slow. Only the LSTM
needs the windows in order. The weights' names are not public, so the package is pinned, and a test compares the
two models.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from eartune.errors import ModelError

WINDOW = 512  # samples, 32 ms
CONTEXT = 64  # samples before each window that the network also hears
_FFT, _HOP, _WIDTH = 256, 128, 128
_STRIDES = {"conv1": 1, "conv2": 2, "conv3": 2, "conv4": 1}


class Silero:
    """Holds the state of one stream, so each recording needs its own."""

    def __init__(self) -> None:
        self._state: tuple[Tensor, Tensor] | None = None

    def __call__(self, windows: NDArray[np.float32]) -> NDArray[np.float32]:
        """The probability of speech in each of the next (count, CONTEXT + WINDOW) windows."""
        weights, lstm = _network()
        with torch.inference_mode(), torch.autocast("cpu", enabled=False):
            padded = functional.pad(torch.from_numpy(windows), (0, CONTEXT), mode="reflect")
            taper = weights["stft_conv.weight"][0, 0]  # the filter for 0 Hz is the analysis window itself
            spectrum = torch.view_as_real(torch.fft.rfft(padded.unfold(1, _FFT, _HOP) * taper))
            hidden = (spectrum[..., 0].square() + spectrum[..., 1].square()).sqrt().transpose(1, 2)
            for name, stride in _STRIDES.items():
                hidden = functional.conv1d(
                    hidden, weights[f"{name}.weight"], weights[f"{name}.bias"], stride, padding=1
                ).relu()
            hidden, self._state = lstm(hidden[:, :, 0], self._state)  # (count, width)
            logits = hidden.relu() @ weights["final_conv.weight"].flatten() + weights["final_conv.bias"]
            return logits.sigmoid().numpy()


def package_folder() -> Path:
    package = find_spec("silero_vad")
    return Path(package.origin).parent if package and package.origin else Path("silero_vad")


@cache
def _network() -> tuple[dict[str, Tensor], torch.nn.LSTM]:
    path = package_folder() / "data" / "silero_vad_16k.safetensors"
    if not path.is_file():
        raise ModelError(
            f"The voice detector's weights, {path}, are missing. Run: pip install silero-vad==6.3"
        )
    weights = load_file(path)
    # Built on the meta device so that it draws none of the caller's random numbers.
    lstm = torch.nn.LSTM(_WIDTH, _WIDTH, device="meta")
    own = {name: weights[f"lstm_cell.{name.removesuffix('_l0')}"] for name in lstm.state_dict()}
    lstm.load_state_dict(own, assign=True)
    return weights, lstm.requires_grad_(False).eval()
