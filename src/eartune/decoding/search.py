"""Greedy and beam search over any cached decoder, with guards against loops and runaway length."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Literal, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eartune.options import DecodeOptions, Seconds

# Output is a loop when it ends in a phrase of at most MAX_PERIOD tokens, said LOOP_REPEATS times or more
# over at least LOOP_TOKENS tokens. People do say "no, no, no, no" and read out runs of zeros.
MAX_PERIOD = 32
LOOP_REPEATS = 4
LOOP_TOKENS = 24

# Scripts that a tokenizer spells in bytes need about 40 tokens for a second of speech.
TOKENS_PER_SECOND = 50
SPARE_TOKENS = 32


class Stepper(Protocol):
    """A decoder with its cache, over a batch of encoded inputs."""

    def step(self, tokens: Tensor) -> Tensor:
        """From (rows, new) tokens on any device, the whole prefix at first, the next (rows, vocabulary) logits."""

    def keep(self, rows: Tensor) -> None:
        """Go on with these rows only, in this order. A row may be named twice."""


class CachedStepper:
    """Over a step from (tokens, past, memory) to [logits, *grown past], where `past` and `memory` hold keys
    and values as (rows, heads, time, head width). What else `memory` has for each row comes after them.
    It overwrites `memory`, in place, as rows finish.
    """

    def __init__(
        self,
        step: Callable[[Tensor, list[Tensor], list[Tensor]], list[Tensor]],
        memory: list[Tensor],
        *others: Tensor,
    ) -> None:
        self._step, self.memory = step, [*memory, *others]
        self.past = [tensor[:, :, :0] for tensor in memory]
        self.clips = list(range(len(memory[0])))

    def step(self, tokens: Tensor) -> Tensor:
        logits, *self.past = self._step(tokens.to(self.memory[0].device), self.past, self.memory)
        return logits

    def keep(self, rows: Tensor) -> None:
        kept = rows.tolist()
        self.past = [tensor[rows.to(tensor.device)] for tensor in self.past]
        # Memory is large, so only rows that come to hold another clip are copied. Beams of one clip share theirs.
        moves = {
            place: row for place, row in enumerate(kept) if self.clips[place : place + 1] != [self.clips[row]]
        }
        if len(kept) > len(self.clips) or any(row < len(kept) for row in moves.values()):
            self.memory = [tensor[rows.to(tensor.device)] for tensor in self.memory]
        else:
            for tensor, (place, row) in product(self.memory, moves.items()):
                tensor[place] = tensor[row]
            self.memory = [tensor[: len(kept)] for tensor in self.memory]
        self.clips = [self.clips[row] for row in kept]


@dataclass
class Hypothesis:
    tokens: list[int] = field(default_factory=list)  # without the prefix and the end token
    log_probabilities: list[float] = field(default_factory=list)
    stopped: Literal["loop", "length"] | None = None
    first_logits: NDArray[np.float32] | None = None  # (vocabulary,), before any token is suppressed


@dataclass(frozen=True)
class Suppression:
    always: Sequence[int] = ()
    first: Sequence[int] = ()  # only as the first token


def token_limit(seconds: Seconds, room: int) -> int:
    """How many tokens a clip may give, where the model has `room` positions left after its prefix."""
    return min(room, SPARE_TOKENS + int(seconds * TOKENS_PER_SECOND))


def loop_start(
    tokens: list[int], max_period: int = MAX_PERIOD, repeats: int = LOOP_REPEATS, least: int = LOOP_TOKENS
) -> int:
    """Where to cut so that one turn of a closing loop is left, or -1 if the tokens end in none.

    The constants are arguments because TorchScript, which compiles this into exports, sees no globals.
    """
    for period in range(1, min(max_period, len(tokens) // repeats) + 1):
        span = max(least, period * repeats)
        if len(tokens) >= span and tokens[-span:-period] == tokens[period - span :]:
            return len(tokens) - span + period
    return -1


def guarded(tokens: list[int], limit: int) -> Hypothesis:
    """What the guards would have left of a text that another search wrote."""
    hypothesis = Hypothesis()
    for token in tokens:
        hypothesis.tokens.append(token)
        if _guard(hypothesis, limit):
            break
    return hypothesis


def search(
    stepper: Stepper,
    prefixes: Sequence[Sequence[int]],
    end: int,
    limits: Sequence[int],
    options: DecodeOptions,
    suppression: Suppression | None = None,
) -> list[Hypothesis]:
    """Decode a row for each prefix, all of one length. Finished rows leave the batch at once."""
    scorer, prefix = _Scorer(stepper, suppression or Suppression()), torch.tensor(prefixes)
    if options.beams > 1:
        found = _beam_search(scorer, prefix, end, limits, options.beams)
    else:
        found = _greedy_search(scorer, prefix, end, limits)
    if options.logits and scorer.first_logits is not None:
        for hypothesis, logits in zip(found, scorer.first_logits.cpu().numpy(), strict=True):
            hypothesis.first_logits = logits
    return found


class _Scorer:
    """A stepper that gives log-probabilities, with the suppressed tokens ruled out."""

    def __init__(self, stepper: Stepper, suppression: Suppression) -> None:
        self.stepper, self.suppression, self.keep = stepper, suppression, stepper.keep
        self.first_logits: Tensor | None = None

    def step(self, tokens: Tensor) -> Tensor:
        logits = self.stepper.step(tokens).float()
        if self.first_logits is None:
            self.first_logits, self.penalty = logits.clone(), torch.zeros_like(logits[0])
            self.penalty[list(self.suppression.always)] = -math.inf
            logits[:, list(self.suppression.first)] = -math.inf
        return logits.add_(self.penalty).log_softmax(-1)


def _greedy_search(stepper: _Scorer, prefix: Tensor, end: int, limits: Sequence[int]) -> list[Hypothesis]:
    results = [Hypothesis() for _ in limits]
    live, tokens = list(range(len(limits))), prefix
    while live:
        scores, best = stepper.step(tokens).max(-1)
        going = []
        for place, (row, token, score) in enumerate(zip(live, best.tolist(), scores.tolist(), strict=True)):
            if token != end:
                results[row].tokens.append(token)
                results[row].log_probabilities.append(score)
                if not _guard(results[row], limits[row]):
                    going.append(place)
        if going and len(going) < len(live):
            # The last rows take the places of those that have finished, and the others stay where they are.
            last = iter([place for place in going if place >= len(going)])
            going = [place if place in going else next(last) for place in range(len(going))]
            kept = torch.tensor(going)
            stepper.keep(kept)
            best = best[kept]
        live, tokens = [live[place] for place in going], best[:, None]
    return results


def _guard(hypothesis: Hypothesis, limit: int) -> bool:
    if (cut := loop_start(hypothesis.tokens)) >= 0:
        del hypothesis.tokens[cut:], hypothesis.log_probabilities[cut:]
        hypothesis.stopped = "loop"
    elif len(hypothesis.tokens) >= limit:
        hypothesis.stopped = "length"
    return hypothesis.stopped is not None


def _beam_search(
    stepper: _Scorer, prefix: Tensor, end: int, limits: Sequence[int], beams: int
) -> list[Hypothesis]:
    finished: list[list[tuple[float, Hypothesis]]] = [[] for _ in limits]  # with the mean log-probability
    live = [(row, 0.0, Hypothesis()) for row in range(len(limits))]
    tokens = prefix
    while live:
        scores = stepper.step(tokens)
        top_scores, top_tokens = (part.tolist() for part in scores.topk(min(beams + 1, scores.shape[-1])))
        candidates: dict[int, list[tuple[float, int, int, float]]] = {}
        for place, (row, total, _) in enumerate(live):
            for token, score in zip(top_tokens[place], top_scores[place], strict=True):
                candidates.setdefault(row, []).append((total + score, place, token, score))

        survivors: list[tuple[int, int, float, Hypothesis]] = []
        for row, offers in candidates.items():
            grown: list[tuple[int, int, float, Hypothesis]] = []
            for rank, (total, place, token, score) in enumerate(sorted(offers, key=lambda offer: -offer[0])):
                if len(grown) == beams:
                    break
                parent = live[place][2]
                mean = total / (len(parent.tokens) + 1)
                if token == end:
                    if rank < beams:
                        finished[row].append((mean, parent))
                    continue
                child = Hypothesis([*parent.tokens, token], [*parent.log_probabilities, score])
                if _guard(child, limits[row]):
                    finished[row].append((mean, child))
                else:
                    grown.append((place, row, total, child))
            # A row is settled when `beams` endings all beat its best unfinished text, token for token.
            means = sorted((mean for mean, _ in finished[row]), reverse=True)
            if grown and (len(means) < beams or means[beams - 1] < grown[0][2] / len(grown[0][3].tokens)):
                survivors += grown
        live = [(row, total, child) for _, row, total, child in survivors]
        if live:
            stepper.keep(torch.tensor([place for place, *_ in survivors]))
            tokens = torch.tensor([child.tokens[-1:] for *_, child in live])
    # A loop is very probable token for token, so any text that ended by itself comes first.
    return [
        max(endings, key=lambda ending: (ending[1].stopped is None, ending[0]))[1] for endings in finished
    ]
