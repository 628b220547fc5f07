"""Greedy and beam search over any cached decoder, with guards against loops and runaway length."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import torch
from torch import Tensor

from eartune.options import Seconds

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
        """Take (rows, new) tokens, the whole prefix at first, and give the next (rows, vocabulary) logits."""
        ...

    def keep(self, rows: Tensor) -> None:
        """Go on with these rows only, in this order. A row may be named twice."""
        ...


@dataclass
class Hypothesis:
    tokens: list[int] = field(default_factory=list)  # without the prefix and the end token
    log_probabilities: list[float] = field(default_factory=list)
    stopped: Literal["loop", "length"] | None = None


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


def search(
    stepper: Stepper, prefix: Tensor, end: int, limits: Sequence[int], beams: int = 1
) -> list[Hypothesis]:
    """Decode each row of the (rows, length) `prefix`. Finished rows leave the batch at once."""
    if beams > 1:
        return _beam_search(stepper, prefix, end, limits, beams)
    results = [Hypothesis() for _ in limits]
    live, tokens = list(range(len(limits))), prefix
    while live:
        scores, best = stepper.step(tokens).float().log_softmax(-1).max(-1)
        going = []
        for place, (row, token, score) in enumerate(zip(live, best.tolist(), scores.tolist(), strict=True)):
            if token != end:
                results[row].tokens.append(token)
                results[row].log_probabilities.append(score)
                if not _guard(results[row], limits[row]):
                    going.append(place)
        if going and len(going) < len(live):
            kept = torch.tensor(going, device=best.device)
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
    stepper: Stepper, prefix: Tensor, end: int, limits: Sequence[int], beams: int
) -> list[Hypothesis]:
    finished: list[list[tuple[float, Hypothesis]]] = [[] for _ in limits]  # with the mean log-probability
    live = [(row, 0.0, Hypothesis()) for row in range(len(limits))]
    tokens = prefix
    while live:
        scores = stepper.step(tokens).float().log_softmax(-1)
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
            stepper.keep(torch.tensor([place for place, *_ in survivors], device=prefix.device))
            tokens = torch.tensor([child.tokens[-1:] for *_, child in live], device=prefix.device)
    # A loop is very probable token for token, so any text that ended by itself comes first.
    return [
        max(endings, key=lambda ending: (ending[1].stopped is None, ending[0]))[1] for endings in finished
    ]
