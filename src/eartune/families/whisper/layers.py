"""Whisper's layers, for input of any length. They run the stock layers' own parts, adapters included."""

from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

Stock: TypeAlias = Any  # a module of transformers' Whisper


def split_heads(attention: Stock, states: Tensor) -> Tensor:
    """(rows, time, width) -> (rows, heads, time, head width)."""
    return states.reshape(states.shape[0], states.shape[1], attention.num_heads, -1).transpose(1, 2)


def keys_values(attention: Stock, states: Tensor, cached: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """`cached` is (positions, width). It is projected here, so that the projections learn from it too."""

    def projected(layer: nn.Module) -> Tensor:
        own = layer(states)
        if cached is not None:
            own = torch.cat([layer(cached[None]).expand(own.shape[0], -1, -1), own], 1)
        return split_heads(attention, own)

    return projected(attention.k_proj), projected(attention.v_proj)


def scores(attention: Stock, states: Tensor, keys: Tensor) -> Tensor:
    """(rows, heads, queries, keys), before the softmax. Fused attention keeps no weights."""
    return (split_heads(attention, attention.q_proj(states)) @ keys.mT).float() * attention.head_dim**-0.5


def attend(
    attention: Stock,
    states: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None = None,
    causal: bool = False,
) -> Tensor:
    queries, rate = split_heads(attention, attention.q_proj(states)), attention.dropout * attention.training
    mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, rate, causal)
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))


def dropout(stock: Stock, states: Tensor, rate: float) -> Tensor:
    return functional.dropout(states, rate) if rate and stock.training else states


class Layer(nn.Module):
    def __init__(self, stock: Stock) -> None:
        super().__init__()
        self.stock = stock

    def add(self, states: Tensor, change: Tensor) -> Tensor:
        return states + dropout(self.stock, change, self.stock.dropout)

    def feed_forward(self, states: Tensor) -> Tensor:
        stock = self.stock
        inner = functional.gelu(stock.fc1(stock.final_layer_norm(states)))
        return self.add(states, stock.fc2(dropout(stock, inner, stock.activation_dropout)))


class EncoderLayer(Layer):
    def forward(self, states: Tensor, cached: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        attention, normed = self.stock.self_attn, self.stock.self_attn_layer_norm(states)
        mixed = attend(attention, normed, *keys_values(attention, normed, cached), bias)
        return self.feed_forward(self.add(states, mixed))


class DecoderLayer(Layer):
    def forward(self, states: Tensor, audio: Tensor, cached: Tensor | None, bias: Tensor | None) -> Tensor:
        keys, values = keys_values(self.stock.encoder_attn, audio, cached)
        return self.cross_attend(self.self_attend(states), keys, values, bias)

    def self_attend(self, states: Tensor) -> Tensor:
        attention, normed = self.stock.self_attn, self.stock.self_attn_layer_norm(states)
        return self.add(states, attend(attention, normed, *keys_values(attention, normed), causal=True))

    def cross_attend(self, states: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
        normed = self.stock.encoder_attn_layer_norm(states)
        return self.feed_forward(
            self.add(states, attend(self.stock.encoder_attn, normed, keys, values, bias))
        )

    def step(
        self, states: Tensor, mask: Tensor, past: list[Tensor], memory: list[Tensor], bias: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        attention, normed = self.stock.self_attn, self.stock.self_attn_layer_norm(states)
        keys, values = (torch.cat(pair, 2) for pair in zip(past, keys_values(attention, normed), strict=True))
        states = states + attend(attention, normed, keys, values, mask)
        return self.cross_attend(states, memory[0], memory[1], bias), [keys, values]
