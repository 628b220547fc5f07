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
from eartune.models.clips import as_batch, centred, features_of, up_to_longest
from eartune.models.frames import Frames
from eartune.models.spectra import PowerSpectrum
from eartune.models.transfer import Constant, to_device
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
        self._window = Constant(torch.hann_window(extractor.win_length, periodic=False))
        self._filters = Constant(torch.as_tensor(extractor.mel_filters, dtype=torch.float32))

    @property
    def min_seconds(self) -> Seconds:
        return 2 * self.step_seconds  # one step has no variance

    def collate(
        self, clips: Sequence[Samples | Tensor], device: torch.device, noise_seeds: Sequence[int | None] = ()
    ) -> Batch:
        features = features_of(clips, device, self._extract)
        if any(seed is not None for seed in noise_seeds):
            features = _masked(features, noise_seeds)
        return as_batch(self.key, features)

    def unpadded(self, batch: Batch) -> tuple[Tensor, list[int]]:
        return up_to_longest(batch[self.key], batch)

    def _extract(self, samples: Frames) -> Frames:
        """(clips, samples) -> (clips, steps, bins)."""
        extractor, values, device = self.extractor, samples.hidden, samples.hidden.device
        if extractor.preemphasis:
            values = (
                values - extractor.preemphasis * functional.pad(values[:, :-1], (1, 0))
            ) * samples.mask()
        spectrum = torch.stft(
            values,
            extractor.n_fft,
            extractor.hop_length,
            extractor.win_length,
            self._window.on(device),
            pad_mode="constant",
            return_complex=True,
        )
        mel = (
            self._filters.on(device) @ (spectrum.real.square() + spectrum.imag.square()) + POWER_FLOOR
        ).log()
        steps = [length // extractor.hop_length for length in samples.lengths]
        mel, variance = centred(Frames(mel.mT[:, : max(steps)], steps), 1)
        return Frames(mel / (variance.sqrt() + DEVIATION_FLOOR), steps)


def _masked(features: Frames, seeds: Sequence[int | None]) -> Frames:
    values, (clips, *sizes) = features.hidden, features.hidden.shape
    steps, bins = (np.zeros((clips, size), bool) for size in sizes)
    for row, seed in enumerate(seeds):
        if seed is not None:
            rng = np.random.default_rng(seed)
            for axis, (count, share) in (
                (steps[row, : features.lengths[row]], TIME_MASKS),
                (bins[row], BIN_MASKS),
            ):
                for width in rng.integers(int(share * len(axis)) + 1, size=count):
                    start = rng.integers(len(axis) - width + 1)
                    axis[start : start + width] = True
    in_time, in_bins = (to_device(torch.from_numpy(mask), values.device) for mask in (steps, bins))
    return Frames(values.masked_fill(in_time[:, :, None] | in_bins[:, None], 0.0), features.lengths)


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
