"""What Parakeet is fed: log-mel features, each bin normalised over its own clip."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import FeatureExtractionMixin, PretrainedConfig

from eartune.audio.clip import Samples
from eartune.errors import ModelError
from eartune.models.batch import Batch
from eartune.models.frames import Frames
from eartune.models.spectra import PowerSpectrum
from eartune.options import SAMPLING_RATE, Seconds

# SpecAugment: how many masks, and the most that each covers as a share of its axis.
TIME_MASKS, BIN_MASKS = (4, 0.05), (2, 0.15)
# As in transformers' feature extractor.
POWER_FLOOR, DEVIATION_FLOOR = 2**-24, 1e-5


class MelFeatures:
    key = "input_features"

    def __init__(self, config: PretrainedConfig, extractor: FeatureExtractionMixin | None) -> None:
        if extractor is None or not hasattr(extractor, "preemphasis"):
            raise ModelError(
                "A Parakeet model needs its own feature extractor, and "
                f"{'has none' if extractor is None else f'has a {type(extractor).__name__}'}. "
                "Save the processor that came with the model into its folder."
            )
        if (extractor.feature_size, extractor.sampling_rate) != (config.num_mel_bins, SAMPLING_RATE):
            raise ModelError(
                f"The feature extractor makes {extractor.feature_size} bins at {extractor.sampling_rate} Hz, "
                f"and the model takes {config.num_mel_bins} at {SAMPLING_RATE} Hz. Use the model's own."
            )
        self.extractor = extractor
        self.width: int | None = config.num_mel_bins
        self.step_seconds: Seconds = extractor.hop_length / SAMPLING_RATE

    @property
    def min_seconds(self) -> Seconds:
        return 2 * self.step_seconds  # one step has no variance

    def collate(
        self, clips: Sequence[Samples | Tensor], device: torch.device, noise_seeds: Sequence[int | None] = ()
    ) -> Batch:
        rows = [clip if isinstance(clip, Tensor) else self._extract(clip) for clip in clips]
        for row, seed in enumerate(noise_seeds):
            if seed is not None:
                rows[row] = _masked(rows[row], np.random.default_rng(seed))
        padded = Frames.of(rows)
        return {self.key: padded.hidden.to(device), "attention_mask": padded.mask().long().to(device)}

    def unpadded(self, batch: Batch) -> tuple[Tensor, list[int]]:
        values, mask = batch[self.key], batch.get("attention_mask")
        lengths = [values.shape[1]] * len(values) if mask is None else mask.sum(1).tolist()
        return values[:, : max(lengths)], lengths

    def _extract(self, clip: Samples) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            found = self.extractor(clip, sampling_rate=SAMPLING_RATE, return_tensors="pt")
        return found[self.key][0, : len(clip) // self.extractor.hop_length]


def _masked(features: Tensor, rng: np.random.Generator) -> Tensor:
    features = features.clone()
    for axis, (count, share) in enumerate((TIME_MASKS, BIN_MASKS)):
        size = features.shape[axis]
        for width in rng.integers(int(share * size) + 1, size=count).tolist():
            features.narrow(axis, int(rng.integers(size - width + 1)), width).zero_()
    return features


class TraceableFeatures(nn.Module):
    """(1, samples) -> (1, steps, bins)."""

    filters: Tensor

    def __init__(self, extractor: FeatureExtractionMixin) -> None:
        super().__init__()
        window = torch.hann_window(extractor.win_length, periodic=False, dtype=torch.float64)
        self.spectrum = PowerSpectrum(window.diag(), extractor.n_fft, extractor.hop_length)
        self.register_buffer("filters", torch.as_tensor(extractor.mel_filters, dtype=torch.float32))
        self.margin, self.emphasis = extractor.win_length // 2, extractor.preemphasis or 0.0

    def forward(self, samples: Tensor) -> Tensor:
        samples = samples - self.emphasis * functional.pad(samples[:, :-1], (1, 0))
        power = self.spectrum(functional.pad(samples[:, None], (self.margin, self.margin)))[..., :-1]
        mel = (self.filters @ power + POWER_FLOOR).log().transpose(1, 2)
        mel = mel - mel.mean(1, keepdim=True)
        return mel / (((mel * mel).sum(1, keepdim=True) / (mel.shape[1] - 1)).sqrt() + DEVIATION_FLOOR)
