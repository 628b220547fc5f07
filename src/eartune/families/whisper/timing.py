"""When Whisper's words were said, read from where its decoder attends while it writes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from eartune.families.whisper.windows import FRAME
from eartune.options import Seconds
from eartune.prediction import Word

if TYPE_CHECKING:
    from transformers import PreTrainedModel

MEDIAN_FRAMES = 7
_CLOSING_MARKS = tuple(".,!?;:。，、！？")
_FALLBACK_HEADS = 10  # about as many as the released models name


def alignment_heads(model: "PreTrainedModel") -> tuple[list[tuple[int, int]], bool]:
    """The (layer, head) pairs that may follow the speech, and whether the model names them as doing so."""
    layers, heads = model.config.decoder_layers, model.config.decoder_attention_heads
    named = getattr(model.generation_config, "alignment_heads", None)
    # A distilled or pruned model can inherit the names of heads that it no longer has.
    if named and all(layer < layers for layer, _ in named):
        return [(layer, head) for layer, head in named], True
    return [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)], False


def token_starts(scores: Tensor, heads_are_named: bool) -> list[Seconds]:
    """From (heads, tokens, frames) cross-attention scores."""
    attention = scores.softmax(-1)
    if not heads_are_named:
        attention = attention[_sharpest(attention)]
    return (monotonic_starts(_evidence(attention).cpu().numpy()) * FRAME).tolist()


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
