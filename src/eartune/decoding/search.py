"""Greedy and beam search over any cached decoder."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from eartune.decoding.beams import beam_search
from eartune.decoding.hotwords import MOST_HOPEFUL, Bias
from eartune.decoding.hypothesis import Hypothesis, guard
from eartune.options import DecodeOptions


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
        self._storage = self.memory  # which has room for more rows, once some have left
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
        if len(kept) > len(self._storage[0]):
            # With room for all the rows that hotwords may add, so that it is copied whole only once.
            size = max(len(kept), (1 + MOST_HOPEFUL) * len(set(self.clips)))
            self._storage = [tensor.new_empty(size, *tensor.shape[1:]) for tensor in self.memory]
            for tensor, room in zip(self.memory, self._storage, strict=True):
                torch.index_select(tensor, 0, rows.to(tensor.device), out=room[: len(kept)])
        elif moves:
            overwritten = moves.keys() & moves.values()
            for tensor in self._storage:
                saved = {row: tensor[row].clone() for row in overwritten}
                for place, row in moves.items():
                    tensor[place] = saved.get(row, tensor[row])
        self.memory = [tensor[: len(kept)] for tensor in self._storage]
        self.clips = [self.clips[row] for row in kept]


@dataclass(frozen=True)
class Suppression:
    always: Sequence[int] = ()
    first: Sequence[int] = ()  # only as the first token


def search(
    stepper: Stepper,
    prefixes: Sequence[Sequence[int]],
    end: int,
    limits: Sequence[int],
    options: DecodeOptions,
    suppression: Suppression | None = None,
    bias: Bias | None = None,
) -> list[Hypothesis]:
    """Decode a row for each prefix, all of one length. Finished rows leave the batch at once."""
    scorer, prefix = _Scorer(stepper, suppression or Suppression()), torch.tensor(prefixes)
    if options.beams > 1 or bias:
        found = beam_search(scorer.step, stepper.keep, prefix, end, limits, options.beams, bias)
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
                if not guard(results[row], limits[row]):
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
