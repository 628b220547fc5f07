"""The convolutions that turn samples into frames, giving each clip the frames it would have alone."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eartune.models.transfer import to_device
from eartune.options import SAMPLING_RATE

# The first layer's output is 6.5 MB a second. A CPU is quickest on little of that at a time, a GPU on all.
CPU_GROUP_SAMPLES = 8 * SAMPLING_RATE


def run_front_end(front_end: Any, samples: Tensor, lengths: Sequence[int]) -> Tensor:
    """(clips, samples) to (clips, frames, channels). What follows a clip's last whole frame is arbitrary."""
    if samples.device.type != "cpu":
        return _convolve(front_end, samples, lengths)
    groups = [
        _convolve(front_end, samples[rows, : max(lengths[rows])], lengths[rows]) for rows in _groups(lengths)
    ]
    return nn.utils.rnn.pad_sequence([clip for group in groups for clip in group], batch_first=True)


def convolve_frames(conv: Any, frames: Tensor) -> Tensor:
    """A `Conv1d` on (clips, time, channels). Only 2-D convolutions have the quick channels-last kernels."""
    weight = conv.weight[:, :, None].contiguous(memory_format=torch.channels_last)
    image = frames[:, None].permute(0, 3, 1, 2)
    output = functional.conv2d(
        image, weight, conv.bias, (1, *conv.stride), (0, *conv.padding), 1, conv.groups
    )
    return output[:, :, 0].transpose(1, 2)


def _groups(lengths: Sequence[int]) -> Iterator[slice]:
    start = 0
    for row in range(1, len(lengths)):
        if max(lengths[start : row + 1]) * (row + 1 - start) > CPU_GROUP_SAMPLES:
            yield slice(start, row)
            start = row
    yield slice(start, len(lengths))


def _convolve(front_end: Any, samples: Tensor, lengths: Sequence[int]) -> Tensor:
    # No layer pads, so a clip's whole frames never see what follows it, except through group norm.
    frames = samples
    for index, layer in enumerate(front_end.conv_layers):
        conv, norm = layer.conv, getattr(layer, "layer_norm", None)
        if index:
            frames = convolve_frames(conv, frames)
        else:
            patches = samples.unfold(1, conv.kernel_size[0], conv.stride[0])  # (clips, time, kernel)
            if isinstance(norm, nn.GroupNorm):
                frames = _group_normed(conv, norm, patches, lengths)
            else:
                frames = functional.linear(patches, conv.weight[:, 0], conv.bias)
        if isinstance(norm, nn.LayerNorm):
            frames = norm(frames)
        frames = layer.activation(frames)
    return frames


def _group_normed(conv: Any, norm: nn.GroupNorm, patches: Tensor, lengths: Sequence[int]) -> Tensor:
    """The first convolution and its norm over time as one product, with statistics that leave padding out.

    A channel is linear in the patches, so its variance follows from their small covariance matrix.
    """
    # High-pass filters on telephone audio leave a variance that is a tiny difference of large terms.
    exact = torch.float32 if patches.device.type == "mps" else torch.float64
    sizes = to_device(torch.tensor(lengths), patches.device)[:, None, None]
    counts = (sizes - conv.kernel_size[0]) // conv.stride[0] + 1
    whole = torch.arange(patches.shape[1], device=patches.device)[:, None] < counts
    centred = patches.to(exact) * whole
    centred = (centred - centred.sum(1, keepdim=True) / counts) * whole
    filters = conv.weight[:, 0].T.to(exact)  # (kernel, channels)
    variance = ((centred.mT @ centred / counts) @ filters * filters).sum(1, keepdim=True)
    scaled = filters * norm.weight * (variance + norm.eps).rsqrt()
    return torch.baddbmm(norm.bias, centred.to(norm.bias.dtype), scaled.to(norm.bias.dtype))
