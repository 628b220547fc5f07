"""wav2vec2's transformer on a CPU, over the clips' frames laid end to end so that no work goes to padding.

It calls the stock layers' own parts, so adapters and changed dropout rates apply to it too.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eartune.models.blocks import Block
from eartune.models.dropout import dropout
from eartune.models.wav2vec2.front_end import convolve_frames


def packed_blocks(encoder: Any) -> list[Block]:
    return [Block(_layer, layer) for layer in encoder.layers]


def run_packed(
    encoder: Any, blocks: Sequence[Block], hidden: Tensor, real: Tensor, lengths: Sequence[int]
) -> Tensor:
    """What the stock `encoder` gives for (clips, frames, width), where the mask `real` holds."""
    norm_first = encoder.config.do_stable_layer_norm
    embedding = encoder.pos_conv_embed
    hidden = hidden * real[..., None]
    positions = embedding.activation(convolve_frames(embedding.conv, hidden)[:, : hidden.shape[1]])
    frames = (hidden + positions)[real]  # (all frames, width)
    frames = _drop(encoder.dropout, frames if norm_first else encoder.layer_norm(frames))
    for block in blocks:
        if not (encoder.training and torch.rand(()) < encoder.config.layerdrop):
            frames = block(frames, lengths, norm_first)
    if norm_first:
        frames = encoder.layer_norm(frames)
    return nn.utils.rnn.pad_sequence(list(frames.split(list(lengths))), batch_first=True)


def _drop(module: nn.Dropout, values: Tensor) -> Tensor:
    return dropout(values, module.p) if module.training else values


def _layer(layer: Any, frames: Tensor, lengths: Sequence[int], norm_first: bool) -> Tensor:
    if not norm_first:
        frames = layer.layer_norm(frames + _drop(layer.dropout, _attend(layer.attention, frames, lengths)))
        return layer.final_layer_norm(frames + _feed_forward(layer.feed_forward, frames))
    frames = frames + _drop(layer.dropout, _attend(layer.attention, layer.layer_norm(frames), lengths))
    frames = frames + _feed_forward(layer.feed_forward, layer.final_layer_norm(frames))
    language_adapter = getattr(layer, "adapter_layer", None)
    return frames if language_adapter is None else frames + language_adapter(frames)


def _feed_forward(block: Any, frames: Tensor) -> Tensor:
    inner = _drop(block.intermediate_dropout, block.intermediate_act_fn(block.intermediate_dense(frames)))
    return _drop(block.output_dropout, block.output_dense(inner))


def _attend(attention: Any, frames: Tensor, lengths: Sequence[int]) -> Tensor:
    rate = attention.dropout if attention.training else 0.0
    projected = [
        projection(frames).unflatten(1, (attention.num_heads, -1)).split(list(lengths))
        for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
    ]
    clips = []
    for parts in zip(*projected, strict=True):
        query, key, value = (part.transpose(0, 1) for part in parts)  # each (heads, time, head width)
        if rate:
            mixed = dropout((query * attention.scaling @ key.mT).softmax(-1), rate) @ value
        else:
            mixed = functional.scaled_dot_product_attention(query[None], key[None], value[None])[0]
        clips.append(mixed.transpose(0, 1))
    return attention.out_proj(torch.cat(clips).flatten(1))
