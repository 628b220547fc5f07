"""When Whisper's words were said, read from where its decoder attends while it writes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from eartune.options import Seconds
from eartune.prediction import Word

FRAME_SECONDS: Seconds = 0.02  # of the encoder's output
MEDIAN_FRAMES = 7
_CLOSING_MARKS = tuple(".,!?;:。，、！？")
_FALLBACK_HEADS = 10  # about as many as the released models name


def time_words(
    family: Any,
    encoded: Tensor,
    prefix: Sequence[int],
    tokens: Sequence[int],
    words: Sequence[tuple[Word, int]],
    seconds: Seconds,
) -> tuple[Word, ...]:
    """`encoded` is one clip's (frames, width); each of `words` comes with its number of `tokens`."""
    if not words:
        return ()
    config = family.model.config
    named = getattr(family.model.generation_config, "alignment_heads", None) or []
    # A distilled or pruned model can inherit the names of heads that it no longer has.
    heads = [(layer, head) for layer, head in named if layer < config.decoder_layers]
    is_named = bool(heads) and len(heads) == len(named)
    if not is_named:
        layers = range(config.decoder_layers // 2, config.decoder_layers)
        heads = [(layer, head) for layer in layers for head in range(config.decoder_attention_heads)]
    frames = max(1, min(len(encoded), round(seconds / FRAME_SECONDS)))
    # The position before a token is the one that listens for it, and the last listens for the end.
    scores = _attention_scores(family.model.get_decoder(), encoded, [*prefix, *tokens], heads)
    attention = scores[:, len(prefix) - 1 :, :frames].softmax(-1)  # (heads, tokens + 1, frames)
    if not is_named:
        attention = attention[_sharpest(attention)]
    starts = monotonic_starts(_evidence(attention).cpu().numpy())
    return timed_words(words, (starts * FRAME_SECONDS).tolist(), seconds)


def timed_words(
    words: Sequence[tuple[Word, int]], starts: Sequence[Seconds], seconds: Seconds
) -> tuple[Word, ...]:
    """Words timed from their tokens' starts. A start beyond the last token's, if given, ends the last word."""
    timed, position = [], 0
    for word, count in words:
        # A closing mark is a token of its own, and takes the pause after the word.
        spoken = count - (count > 1 and word.word.endswith(_CLOSING_MARKS))
        start, end = (
            min(starts[at], seconds) if at < len(starts) else seconds for at in (position, position + spoken)
        )
        timed.append(replace(word, start=start, end=end))
        position += count
    return tuple(timed)


def monotonic_starts(evidence: NDArray[np.floating]) -> NDArray[np.intp]:
    """Dynamic time warping: the frame where each row begins, on the best path across (rows, frames)."""
    rows, frames = evidence.shape
    entries = np.zeros((rows, frames), np.intp)  # where the best path to each cell came into its row
    arrival = np.where(np.arange(frames) == 0, 0.0, -np.inf)
    diagonal = np.zeros((rows + 1, frames), bool)
    for row in range(rows):
        # A path that comes in at frame k and runs to t gains sums[t] - sums[k - 1], so a row is one scan.
        sums = np.cumsum(evidence[row], dtype=np.float64)
        offers = arrival - sums + evidence[row]
        best = np.maximum.accumulate(offers)
        entries[row] = np.maximum.accumulate(np.where(offers == best, np.arange(frames), 0))
        totals = best + sums
        diagonal[row + 1, 1:] = totals[:-1] >= totals[1:]
        arrival = np.where(diagonal[row + 1], np.roll(totals, 1), totals)
    starts, frame = np.zeros(rows, np.intp), frames - 1
    for row in reversed(range(rows)):
        starts[row] = entries[row, frame]
        frame = starts[row] - diagonal[row, starts[row]]
    return starts


def _attention_scores(decoder: Any, encoded: Tensor, ids: list[int], heads: list[tuple[int, int]]) -> Tensor:
    """(heads, ids, frames), before the softmax. Fused attention keeps no weights, so they are made again."""
    queries: dict[Any, Tensor] = {}
    attentions = {layer: decoder.layers[layer].encoder_attn for layer, _ in heads}
    hooks = [
        attention.q_proj.register_forward_hook(
            lambda module, _, output: queries.__setitem__(module, output[0])
        )
        for attention in attentions.values()
    ]
    try:
        input_ids = torch.tensor([ids], device=encoded.device)
        decoder(input_ids=input_ids, encoder_hidden_states=encoded[None], use_cache=False)
    finally:
        for hook in hooks:
            hook.remove()
    keys = {layer: attention.k_proj(encoded) for layer, attention in attentions.items()}
    scores = []
    for layer, head in heads:
        size = attentions[layer].head_dim
        own = slice(head * size, (head + 1) * size)
        scores.append(queries[attentions[layer].q_proj][:, own] @ keys[layer][:, own].T * size**-0.5)
    return torch.stack(scores).float()


def _sharpest(attention: Tensor) -> Tensor:
    """Heads that follow the speech look at few frames for each token, and at other frames for other tokens."""
    sharpness = attention.norm(dim=2).sum(1) + attention.norm(dim=1).sum(1)
    return sharpness.topk(min(_FALLBACK_HEADS, max(1, len(attention) // 2))).indices


def _evidence(attention: Tensor) -> Tensor:
    """How much more a frame belongs to each token than to the others, steadied over time and over heads."""
    spread, mean = torch.std_mean(attention, dim=1, keepdim=True, correction=0)
    standard = (attention - mean) / spread.clamp_min(1e-12)
    padded = functional.pad(standard, (MEDIAN_FRAMES // 2, MEDIAN_FRAMES // 2), mode="replicate")
    return padded.unfold(-1, MEDIAN_FRAMES, 1).median(-1).values.mean(0)
