"""Power spectra and log-mel features."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from eartune.models.transfer import Constant


class PowerSpectrum(nn.Module):
    """As one convolution, which every runtime has. ONNX's own STFT is slow at speech's sizes."""

    basis: Tensor

    def __init__(self, shaping: Tensor, fft_size: int, hop: int) -> None:
        """`shaping` is the square matrix that turns a frame into what is transformed: its window, at least."""
        super().__init__()
        transform = torch.fft.rfft(shaping.double(), fft_size, dim=0)  # (bins, frame)
        self.register_buffer("basis", torch.cat([transform.real, transform.imag])[:, None].float())
        self.bins, self.hop = len(transform), hop

    def forward(self, samples: Tensor) -> Tensor:
        """(rows, 1, samples) -> (rows, bins, frames)."""
        parts = functional.conv1d(samples, self.basis, stride=self.hop)
        parts = parts * parts
        return parts[:, : self.bins] + parts[:, self.bins :]


class FromSpectrogram(nn.Module):
    """An encoder whose features are a part of their own."""

    def __init__(self, spectrogram: nn.Module, rest: nn.Module) -> None:
        super().__init__()
        self.spectrogram, self.rest = spectrogram, rest

    def forward(self, samples: Tensor) -> Tensor:
        return self.rest(self.spectrogram(samples))


class LogMel(nn.Module):
    """Whisper's features: (rows, samples), padded with zeros to the window -> (rows, mel bins, frames)."""

    def __init__(self, filters: NDArray[np.floating], fft_size: int, hop: int, traced: bool = False) -> None:
        super().__init__()
        self.fft_size, self.hop = fft_size, hop
        window = torch.hann_window(fft_size)
        self.window, self.filters = Constant(window), Constant(torch.tensor(filters.T, dtype=torch.float32))
        self.convolution = PowerSpectrum(window.diag(), fft_size, hop) if traced else None

    def forward(self, samples: Tensor) -> Tensor:
        if self.convolution is None:
            window = self.window.on(samples.device)
            spectrum = torch.stft(samples, self.fft_size, self.hop, window=window, return_complex=True)
            power = spectrum.real.square() + spectrum.imag.square()
        else:
            power = self.convolution(functional.pad(samples[:, None], (self.fft_size // 2,) * 2, "reflect"))
        with torch.autocast(samples.device.type, enabled=False):
            mel = (self.filters.on(samples.device) @ power[..., :-1].contiguous()).clamp(min=1e-10).log10()
        return (torch.maximum(mel, mel.amax(dim=(1, 2), keepdim=True) - 8.0) + 4.0) / 4.0
