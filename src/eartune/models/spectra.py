"""Power spectra as one convolution, which every runtime has. ONNX's own STFT is slow at speech's sizes."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class PowerSpectrum(nn.Module):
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
