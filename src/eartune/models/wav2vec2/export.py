"""A wav2vec2-family encoder from one clip's samples to its frames, features included.

Group norm, and several architectures' convolutions, carry padding into real frames. So the exported graph
hears one clip with no padding, and each runtime repeats it over a batch.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from eartune.models.spectra import PowerSpectrum
from eartune.models.wav2vec2.filter_banks import (
    FFT_SIZE,
    FILTER_BANK_STEPS,
    PCM_SCALE,
    PRE_EMPHASIS,
    VARIANCE_FLOOR,
)

if TYPE_CHECKING:
    from transformers import FeatureExtractionMixin

    from eartune.models.wav2vec2.encoder import SpeechEncoder


class ClipEncoder(nn.Module):
    def __init__(self, encoder: "SpeechEncoder") -> None:
        super().__init__()
        extractor = encoder.features.extractor
        self.features: nn.Module = nn.Identity()
        if encoder.features.filter_banks:
            self.features = _FilterBanks(extractor)
        elif extractor.do_normalize:
            self.features = _Normalised()
        self.base = encoder.base

    def forward(self, samples: Tensor) -> Tensor:
        """(1, samples) -> (1, frames, width)."""
        return self.base(self.features(samples), return_dict=True).last_hidden_state


class _Normalised(nn.Module):
    def forward(self, samples: Tensor) -> Tensor:
        centred = samples - samples.mean(1, keepdim=True)
        return centred / ((centred * centred).mean(1, keepdim=True) + VARIANCE_FLOOR).sqrt()


class _FilterBanks(nn.Module):
    filters: Tensor

    def __init__(self, extractor: "FeatureExtractionMixin") -> None:
        super().__init__()
        (size, hop), (self.stacked, _) = FILTER_BANK_STEPS
        identity = torch.eye(size, dtype=torch.float64)
        emphasis = identity - PRE_EMPHASIS * identity[[0, *range(size - 1)]]
        shaping = torch.tensor(extractor.window).diag() @ emphasis @ (identity - 1 / size) * PCM_SCALE
        self.spectrum = PowerSpectrum(shaping, FFT_SIZE, hop)
        self.register_buffer("filters", torch.tensor(extractor.mel_filters.T, dtype=torch.float32))
        self.width = self.stacked * len(self.filters)

    def forward(self, samples: Tensor) -> Tensor:
        power = self.filters @ self.spectrum(samples[:, None])
        banks = power.clamp(min=torch.finfo(torch.float32).eps).log().transpose(1, 2)
        banks = banks - banks.mean(1, keepdim=True)
        frames = banks.shape[1]
        banks = banks / ((banks * banks).sum(1, keepdim=True) / (frames - 1) + VARIANCE_FLOOR).sqrt()
        return banks[:, : frames // self.stacked * self.stacked].reshape(1, -1, self.width)
