"""What a wav2vec2-family model is fed: normalised samples or filter banks, and which frames to mask."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from eartune.audio.clip import Samples
from eartune.errors import ModelError
from eartune.models.batch import Batch
from eartune.models.clips import as_batch, centred, features_of, up_to_longest
from eartune.models.frames import Frames
from eartune.models.transfer import to_device
from eartune.models.wav2vec2.filter_banks import FILTER_BANK_STEPS, VARIANCE_FLOOR, FilterBanks
from eartune.options import SAMPLING_RATE, Seconds
from eartune.progress import note

# A masked span covers at most this share of its clip, so that a single word stays recognisable.
MAX_SPAN_SHARE = 0.2


class Features:
    def __init__(
        self, config: "transformers.PretrainedConfig", extractor: "transformers.FeatureExtractionMixin | None"
    ) -> None:
        self.config = config
        self.filter_banks = config.model_type == "wav2vec2-bert"
        self.key = "input_features" if self.filter_banks else "input_values"
        self.extractor = extractor or self._usual_extractor()
        if self.key not in self.extractor.model_input_names:
            raise ModelError(
                f"A {config.model_type} model cannot be fed by a {type(self.extractor).__name__}. "
                "Use the feature extractor that came with the speech model."
            )
        if self.extractor.sampling_rate != SAMPLING_RATE:
            raise ModelError(
                f"{config.name_or_path or 'The model'} hears at {self.extractor.sampling_rate} Hz, and "
                f"eartune takes only models that hear at {SAMPLING_RATE} Hz."
            )
        self._steps: Sequence[tuple[int, int]] = (
            FILTER_BANK_STEPS
            if self.filter_banks
            else tuple(zip(config.conv_kernel, config.conv_stride, strict=True))
        )
        self.width: int | None = config.feature_projection_input_dim if self.filter_banks else None
        self.step_seconds = self.frame_seconds if self.filter_banks else 1 / SAMPLING_RATE
        self._extract = FilterBanks(self.extractor) if self.filter_banks else self._normalised

    def _usual_extractor(self) -> "transformers.FeatureExtractionMixin":
        note("The model comes with no feature extractor, so the usual one for its kind is used.")
        if self.filter_banks:
            return transformers.SeamlessM4TFeatureExtractor()
        by_group = getattr(self.config, "feat_extract_norm", "layer") == "group"
        return transformers.Wav2Vec2FeatureExtractor(return_attention_mask=not by_group)

    @property
    def frame_seconds(self) -> Seconds:
        return math.prod(stride for _, stride in self._steps) / SAMPLING_RATE

    @property
    def min_seconds(self) -> Seconds:
        samples = 1
        for kernel, stride in reversed(self._steps):
            samples = (samples - 1) * stride + kernel
        return samples / SAMPLING_RATE

    def frames(self, samples: int) -> int:
        for kernel, stride in self._steps:
            samples = max(0, (samples - kernel) // stride + 1)
        return samples

    def collate(
        self,
        clips: Sequence[Samples | Tensor],
        device: torch.device,
        noise_seeds: Sequence[int | None] = (),
    ) -> Batch:
        for clip in clips:
            if not isinstance(clip, Tensor) and not self.frames(len(clip)):
                raise ModelError(
                    f"A clip of {len(clip) / SAMPLING_RATE:.3f} s gives the model no frame: it needs "
                    f"{self.min_seconds:.3f} s. `eartune check DATA --model MODEL` names such rows."
                )
        features = features_of(clips, device, self._extract)
        batch = as_batch(self.key, features)
        frames = [length if self.filter_banks else self.frames(length) for length in features.lengths]
        if (masks := self.time_masks(frames, noise_seeds)) is not None:
            batch["mask_time_indices"] = to_device(masks, device)
        return batch

    def unpadded(self, batch: Batch) -> tuple[Tensor, list[int]]:
        return up_to_longest(batch[self.key if self.key in batch else "inputs"], batch)

    def _normalised(self, samples: Frames) -> Frames:
        if not self.extractor.do_normalize:
            return samples
        values, variance = centred(Frames(samples.hidden[..., None], samples.lengths), 0)
        return Frames((values / (variance + VARIANCE_FLOOR).sqrt())[..., 0], samples.lengths)

    def time_masks(self, frames: Sequence[int], seeds: Sequence[int | None]) -> Tensor | None:
        """(clips, frames), true where a frame is masked, as much as the checkpoint's config asks."""
        wanted = self.config.mask_time_prob > 0 and getattr(self.config, "apply_spec_augment", True)
        if not wanted or all(seed is None for seed in seeds):
            return None
        masks = [self._time_mask(count, seed) for count, seed in zip(frames, seeds, strict=True)]
        return nn.utils.rnn.pad_sequence(masks, batch_first=True)

    def _time_mask(self, frames: int, seed: int | None) -> Tensor:
        mask = torch.zeros(frames, dtype=torch.bool)
        span = min(self.config.mask_time_length, int(frames * MAX_SPAN_SHARE))
        if seed is not None and span:
            rng = np.random.default_rng(seed)
            spans = int(self.config.mask_time_prob * frames / span + rng.random())
            for start in rng.integers(frames - span + 1, size=spans):
                mask[start : start + span] = True
        return mask
