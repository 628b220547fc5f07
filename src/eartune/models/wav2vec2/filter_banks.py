"""w2v-BERT's filter banks. They are those of transformers' feature extractor, which follows Kaldi."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from eartune.models.clips import centred
from eartune.models.frames import Frames
from eartune.models.transfer import Constant

if TYPE_CHECKING:
    from transformers import FeatureExtractionMixin

# Windows of 25 ms every 10 ms, stacked in pairs: (kernel, stride) of each step.
FILTER_BANK_STEPS = ((400, 160), (2, 2))
VARIANCE_FLOOR = 1e-7
PCM_SCALE = 2**15
PRE_EMPHASIS = 0.97
FFT_SIZE = 512
POVEY_POWER = 0.85  # of a Hann window


class FilterBanks:
    def __init__(self, extractor: "FeatureExtractionMixin") -> None:
        self.filters = Constant(torch.tensor(extractor.mel_filters, dtype=torch.float32))

    def __call__(self, samples: Frames) -> Frames:
        """(clips, samples) -> (clips, frames, stacked * bins)."""
        (size, hop), (stacked, _) = FILTER_BANK_STEPS
        counts = [(length - size) // hop + 1 for length in samples.lengths]
        banks, variance = centred(Frames(self._log_mel(samples.hidden.unfold(1, size, hop)), counts), 1)
        banks = banks[:, : max(counts) // stacked * stacked] / (variance + VARIANCE_FLOOR).sqrt()
        frames = Frames(banks.unflatten(1, (-1, stacked)).flatten(2), [count // stacked for count in counts])
        # An odd number of banks leaves a last frame that is half empty.
        return Frames(frames.hidden * frames.mask()[..., None], frames.lengths)

    def _log_mel(self, windows: Tensor) -> Tensor:
        # Above 4 kHz, telephone audio holds less than float32's rounding of the rest.
        windows = windows.to(torch.float32 if windows.device.type == "mps" else torch.float64) * PCM_SCALE
        windows = windows - windows.mean(2, keepdim=True)
        windows = windows - PRE_EMPHASIS * torch.cat([windows[..., :1], windows[..., :-1]], 2)
        hann = torch.hann_window(windows.shape[2], periodic=False, dtype=windows.dtype, device=windows.device)
        spectrum = torch.fft.rfft(windows * hann**POVEY_POWER, FFT_SIZE)
        power = (spectrum.real.square() + spectrum.imag.square()).float() @ self.filters.on(windows.device)
        return power.clamp(min=torch.finfo(torch.float32).eps).log()
