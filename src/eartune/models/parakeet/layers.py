"""A Conformer layer over the clips' frames laid end to end, so that no product is spent on padding.

It calls the stock layer's own parts, so adapters and changed dropout rates apply to it too.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eartune.models.dropout import dropout
from eartune.models.frames import length_mask
from eartune.models.linear import linear
from eartune.models.transfer import true_places


class Packing:
    """Between (all frames, width) and (clips, longest, width), which only attention and convolution need."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.shape = (len(lengths), max(lengths))
        self.real = length_mask(lengths, device)
        self.places = true_places(length_mask(lengths, torch.device("cpu")), device)

    def padded(self, frames: Tensor) -> Tensor:
        zeros = frames.new_zeros(self.real.numel(), frames.shape[1])
        return zeros.index_copy_(0, self.places, frames).unflatten(0, self.shape)

    def packed(self, clips: Tensor) -> Tensor:
        return clips.flatten(0, 1).index_select(0, self.places)

    def without_padding(self, scores: Tensor) -> Tensor:
        return scores.masked_fill_(~self.real[:, None, None], -torch.inf)


class OneClip(Packing):
    """It knows no length, so a trace of it holds for any."""

    def __init__(self) -> None:
        pass

    def padded(self, frames: Tensor) -> Tensor:
        return frames[None]

    def packed(self, clips: Tensor) -> Tensor:
        return clips.squeeze(0)

    def without_padding(self, scores: Tensor) -> Tensor:
        return scores


def run_layer(layer: Any, frames: Tensor, distances: Tensor, packing: Packing) -> Tensor:
    """`distances` is (2 * longest - 1, width): the embedding of each distance between two frames."""
    frames = frames.add(_feed_forward(layer.feed_forward1, layer.norm_feed_forward1(frames)), alpha=0.5)
    frames = frames + _attend(layer.self_attn, layer.norm_self_att(frames), distances, packing)
    frames = frames + _convolve(layer.conv, layer.norm_conv(frames), packing)
    frames = frames.add(_feed_forward(layer.feed_forward2, layer.norm_feed_forward2(frames)), alpha=0.5)
    return layer.norm_out(frames)


def pointwise(convolution: nn.Module, frames: Tensor) -> Tensor:
    """A convolution one frame wide, as the matrix product that it is: faster, and int8 applies to it."""
    if isinstance(convolution, nn.Conv1d):
        return linear(frames, convolution.weight.squeeze(2), convolution.bias)
    return convolution(frames.T[None])[0].T  # an adapter's wrapper


def _feed_forward(block: Any, frames: Tensor) -> Tensor:
    inner = block.activation(block.linear1(frames))
    return block.linear2(dropout(inner, block.activation_dropout * block.training))


def _attend(attention: Any, frames: Tensor, distances: Tensor, packing: Packing) -> Tensor:
    heads = (attention.config.num_attention_heads, attention.head_dim)

    def by_head(clips: Tensor) -> Tensor:
        return clips.reshape(clips.shape[0], -1, *heads).transpose(1, 2)

    query, key, value = (
        by_head(packing.padded(projection(frames)))
        for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    # The stock layer projects the distances again for every clip, which is a twelfth of its work.
    relative = by_head(attention.relative_k_proj(distances)[None])
    by_content, by_distance = (
        (query + bias[:, None].to(query.dtype)) * attention.scaling @ keys.transpose(2, 3)
        for bias, keys in ((attention.bias_u, key), (attention.bias_v, relative))
    )
    shares = packing.without_padding(by_content + _by_key(by_distance)).softmax(-1)
    mixed = dropout(shares, attention.attention_dropout * attention.training).to(value.dtype) @ value
    return attention.o_proj(packing.packed(mixed.transpose(1, 2).flatten(2)))


def _by_key(scores: Tensor) -> Tensor:
    """(clips, heads, queries, distances) -> (clips, heads, queries, keys), by shifting each row once more."""
    clips, heads, queries, distances = scores.shape
    shifted = functional.pad(scores, (1, 0)).reshape(clips, heads, -1, queries)[:, :, 1:]
    return shifted.reshape(clips, heads, queries, distances)[..., :queries]


def _convolve(block: Any, frames: Tensor, packing: Packing) -> Tensor:
    gated = functional.glu(pointwise(block.pointwise_conv1, frames), 1)
    mixed = packing.packed(block.depthwise_conv(packing.padded(gated).transpose(1, 2)).transpose(1, 2))
    # The stored statistics, in training too: the batch's own would tie each clip to the others.
    norm = block.norm
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    normalised = torch.addcmul(norm.bias - norm.running_mean * scale, mixed, scale)
    return pointwise(block.pointwise_conv2, block.activation(normalised))
