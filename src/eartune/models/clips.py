"""From clips of any lengths to a batch of their features, which are computed on the device."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from eartune.audio.clip import Samples
from eartune.models.batch import Batch
from eartune.models.frames import Frames
from eartune.models.transfer import to_device


def features_of(
    clips: Sequence[Samples | Tensor], device: torch.device, extract: Callable[[Frames], Frames]
) -> Frames:
    """`extract` takes (clips, samples), and gives zeros past each clip's end. A tensor is features already."""
    heard = [clip for clip in clips if not isinstance(clip, Tensor)]
    with torch.autocast(device.type, enabled=False):
        if device.type != "cpu" and len(heard) == len(clips):
            return extract(_padded(heard, device))
        # One clip stays in a CPU's cache, and rounds the same in any batch.
        return Frames.of(
            [
                to_device(clip, device)
                if isinstance(clip, Tensor)
                else extract(_padded([clip], device)).hidden[0]
                for clip in clips
            ]
        )


def _padded(clips: Sequence[Samples], device: torch.device) -> Frames:
    lengths = [len(clip) for clip in clips]
    samples = np.zeros((len(clips), max(lengths)), np.float32)
    for row, clip in zip(samples, clips, strict=True):
        row[: len(clip)] = clip
    return Frames(to_device(torch.from_numpy(samples), device), lengths)


def centred(frames: Frames, correction: int) -> tuple[Tensor, Tensor]:
    """(clips, time, width) less its mean over each clip's own time, with zeros after that; and its variance."""
    real = frames.mask()[..., None].to(frames.hidden.dtype)
    counts = real.sum(1, keepdim=True)
    values = (frames.hidden - (frames.hidden * real).sum(1, keepdim=True) / counts) * real
    return values, values.square().sum(1, keepdim=True) / (counts - correction)


def as_batch(key: str, features: Frames) -> Batch:
    """A mask on a device could be read only by waiting for it, so there the lengths stay on the host."""
    if features.hidden.is_cpu:
        return {key: features.hidden, "attention_mask": features.mask().long()}
    return {key: features.hidden, "host_lengths": torch.tensor(features.lengths)}


def up_to_longest(values: Tensor, batch: Batch) -> tuple[Tensor, list[int]]:
    """The values of a batch of `as_batch`, or of a user's collator, and each row's length."""
    if "host_lengths" in batch:
        return values, batch["host_lengths"].tolist()
    mask = batch.get("attention_mask")
    lengths = [values.shape[1]] * len(values) if mask is None else mask.sum(1).tolist()
    return values[:, : max(lengths)], lengths
