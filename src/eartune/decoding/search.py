"""Greedy and beam search over any cached decoder, with guards against loops and runaway length."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eartune.decoding.hotwords import MOST_HOPEFUL, Bias, Match, Step, likeliest
from eartune.options import DecodeOptions, Seconds

# Output is a loop when it ends in a phrase of at most MAX_PERIOD tokens, said LOOP_REPEATS times or more
# over at least LOOP_TOKENS tokens. People do say "no, no, no, no" and read out runs of zeros.
MAX_PERIOD = 32
LOOP_REPEATS = 4
LOOP_TOKENS = 24

# Scripts that a tokenizer spells in bytes need about 40 tokens for a second of speech.
TOKENS_PER_SECOND = 50
SPARE_TOKENS = 32
SPARE_ROWS = 8
OPENING, GOING, FINISH, SHARE = 3.0, 8.0, 0.0, 0.8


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
            with_spare = torch.cat([rows, rows[:SPARE_ROWS]])
            self._storage = [tensor[with_spare.to(tensor.device)] for tensor in self.memory]
        elif moves:
            overwritten = moves.keys() & moves.values()
            for tensor in self._storage:
                saved = {row: tensor[row].clone() for row in overwritten}
                for place, row in moves.items():
                    tensor[place] = saved.get(row, tensor[row])
        self.memory = [tensor[: len(kept)] for tensor in self._storage]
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
    bias: Bias | None = None,
) -> list[Hypothesis]:
    """Decode a row for each prefix, all of one length. Finished rows leave the batch at once."""
    scorer, prefix = _Scorer(stepper, suppression or Suppression()), torch.tensor(prefixes)
    if options.beams > 1 or bias:
        found = _beam_search(scorer, prefix, end, limits, options.beams, bias)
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


class _Beam(NamedTuple):
    row: int
    total: float  # the log-probability, with the bonuses of finished hotwords
    hypothesis: Hypothesis
    match: Match | None = None
    owed: float = 0.0  # to it, should it finish its match
    is_hopeful: bool = False  # it is kept only for the hotword that it has begun


class _Offer(NamedTuple):
    total: float
    place: int  # of the beam that it continues
    token: int
    score: float
    match: Match | None = None
    owed: float = 0.0


def _beam_search(
    stepper: _Scorer, prefix: Tensor, end: int, limits: Sequence[int], beams: int, bias: Bias | None
) -> list[Hypothesis]:
    """With one beam, this is the greedy search beside the hotwords that may take a word's place."""

    def rank(total: float, tokens: int) -> float:
        return total / tokens if beams > 1 else total

    finished: list[list[tuple[float, Hypothesis]]] = [[] for _ in limits]
    live = [_Beam(row, 0.0, Hypothesis(), bias and bias.spotter.start) for row in range(len(limits))]
    tokens = prefix
    while live:
        survivors: list[tuple[int, _Beam]] = []
        for row, (offers, hopes) in _offers(stepper.step(tokens), live, end, beams, bias).items():
            grown: list[tuple[int, _Beam]] = []
            taken = set()
            for order, offer in enumerate(offers):
                if len(grown) == beams or (order and beams == 1):
                    break
                parent = live[offer.place].hypothesis
                taken.add(offer[1:3])
                if offer.token == end:
                    if order < beams:
                        finished[row].append((rank(offer.total, len(parent.tokens) + 1), parent))
                elif _guard(child := _grown(parent, offer), limits[row]):
                    finished[row].append((rank(offer.total, len(parent.tokens) + 1), child))
                else:
                    grown.append((offer.place, _Beam(row, offer.total, child, offer.match, offer.owed)))
            for offer in [each for each in hopes if each[1:3] not in taken][:MOST_HOPEFUL]:
                if not _guard(child := _grown(live[offer.place].hypothesis, offer), limits[row]):
                    grown.append((offer.place, _Beam(row, offer.total, child, offer.match, offer.owed, True)))
            # A row is settled when `beams` endings all beat its best unfinished text, token for token.
            ranks = sorted((each for each, _ in finished[row]), reverse=True)
            if len(ranks) < beams or any(
                ranks[beams - 1] < rank(_hope(beam, bias), len(beam.hypothesis.tokens)) for _, beam in grown
            ):
                survivors += grown
        survivors = _seated(survivors, live)
        places = [place for place, _ in survivors]
        if places and places != list(range(len(live))):
            stepper.keep(torch.tensor(places))
        live = [beam for _, beam in survivors]
        tokens = torch.tensor([beam.hypothesis.tokens[-1:] for beam in live])
    # A loop is very probable token for token, so any text that ended by itself comes first.
    return [
        max(endings, key=lambda ending: (ending[1].stopped is None, ending[0]))[1] for endings in finished
    ]


def _grown(parent: Hypothesis, offer: _Offer) -> Hypothesis:
    return Hypothesis([*parent.tokens, offer.token], [*parent.log_probabilities, offer.score])


def _hope(beam: _Beam, bias: Bias | None) -> float:
    return beam.total + (beam.owed + bias.spotter.preference.slack if bias and beam.is_hopeful else 0)


def _offers(
    scores: Tensor, live: Sequence[_Beam], end: int, beams: int, bias: Bias | None
) -> dict[int, tuple[list[_Offer], list[_Offer]]]:
    """For each row, and the best first: what its beams may write next, and what goes on with a hotword."""
    top = scores.topk(min(beams + 1, scores.shape[-1])) if beams > 1 else scores.max(-1, keepdim=True)
    top_scores, top_tokens = (part.tolist() for part in top)
    found: dict[int, tuple[list[_Offer], list[_Offer]]] = {beam.row: ([], []) for beam in live}
    best = dict.fromkeys(found, -math.inf)
    for place, beam in enumerate(live):
        best[beam.row] = max(best[beam.row], beam.total + top_scores[place][0])
    table = scores.cpu().numpy() if bias else None
    for place, beam in enumerate(live):
        offers, hopes = found[beam.row]
        own = {} if beam.is_hopeful else dict(zip(top_tokens[place], top_scores[place], strict=True))
        if bias is None or table is None or beam.match is None:
            offers += [_Offer(beam.total + score, place, token, score) for token, score in own.items()]
            continue
        floor = best[beam.row] - bias.spotter.preference.slack
        reach = (GOING if beam.match.credit else OPENING) * bias.spotter.heaviest
        heard_nothing = not beam.hypothesis.tokens and top_tokens[place][0] == end
        others = {} if heard_nothing else likeliest(table[place], floor - beam.total - beam.owed - reach)
        for token, score in (others | own).items():
            step = bias.spotter.after(beam.match, b" " if token == end else bias.piece_of(token))
            if not (token in own or step.continues or (step.weight and not beam.is_hopeful)):
                continue
            owed = beam.owed * step.continues + _refund(beam.match, step, score)
            paid = owed + FINISH * step.weight if step.earned else 0.0
            offer = _Offer(beam.total + score + paid, place, token, score, step.match, 0.0 if paid else owed)
            if token in own or paid:
                offers.append(offer)
            if step.match.credit and token != end and offer.total + offer.owed > floor:
                hopes.append(offer)
    for offers, hopes in found.values():
        offers.sort(key=lambda offer: -offer.total)
        hopes.sort(key=lambda offer: -offer.total - offer.owed)
    return found


def _refund(before: Match, step: Step, score: float) -> float:
    allowed = (step.earned or step.match.credit) - before.credit * step.continues
    return max(0.0, min(-score * SHARE, allowed, (GOING if step.continues else OPENING) * step.weight))


def _seated(survivors: list[tuple[int, _Beam]], before: Sequence[_Beam]) -> list[tuple[int, _Beam]]:
    """In the order that leaves most places with the clip that they held, whose memory then need not move."""
    waiting: dict[int, list[tuple[int, _Beam]]] = {}
    for survivor in reversed(survivors):
        waiting.setdefault(survivor[1].row, []).append(survivor)
    seats = [waiting[beam.row].pop() if waiting.get(beam.row) else None for beam in before[: len(survivors)]]
    rest = (survivor for own in waiting.values() for survivor in reversed(own))
    return [*(seat or next(rest) for seat in seats), *rest]
