"""A decoder's beam search, which also follows hotwords beside its beams."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eartune.decoding.hotwords import MOST_HOPEFUL, Bias, Match, Preference, likeliest
from eartune.decoding.hypothesis import Hypothesis, guard

# Scores are in nats. These were chosen with whisper-tiny on training rows; `benchmarks.vocabulary` tests them.
PREFERENCE = Preference(per_letter=0.8, toll=1.1, slack=5.0)
WIDEST_SLACK = 12.5  # less the toll: a short list begins few texts, so each can be followed further
# A decoder hears the first token of a rare word, and then prefers the spellings that it knows. So a hotword
# pays in full for each word's first token, and gets most of the others' cost back when it is finished.
REFUND = 0.8
SHORT_TOKEN_REFUND = 0.4  # beyond ASCII a token is a letter or two, so the first says little about the word
MOST_REFUND = 20.0
MOST_COST = 10.0  # of a token that goes on with a hotword of weight 1
PER_TOKEN, MOST_TOKENS = 1.0, 4  # a word that takes several tokens is rare, and so needs more help
MOST_GAINED = 4.0  # by one token's letters, in choosing which tokens to try
# Where the decoder is unsure of every token, any text would beat its own. Only this much of that doubt counts.
MOST_DOUBT = 4.0


class _Claim(NamedTuple):
    match: Match
    written: frozenset[str] = frozenset()  # the entries that its text has
    floor: float = -math.inf  # the total that its text must have when the match is finished
    refund: float = 0.0
    tokens: int = 1  # of the match

    @property
    def owed(self) -> float:
        """To its text, should it finish the match."""
        return self.refund + PER_TOKEN * min(self.tokens, MOST_TOKENS)


class _Beam(NamedTuple):
    row: int
    total: float  # the log-probability, with what finished hotwords were paid
    hypothesis: Hypothesis
    claim: _Claim | None = None
    hope: float | None = (
        None  # what its total may rise to, if it is kept only for the hotword that it has begun
    )


class _Offer(NamedTuple):
    total: float
    place: int  # of the beam that it continues
    token: int
    score: float
    claim: _Claim | None = None
    hope: float = -math.inf


def beam_search(
    step: Callable[[Tensor], Tensor],
    keep: Callable[[Tensor], None],
    prefix: Tensor,
    end: int,
    limits: Sequence[int],
    beams: int,
    bias: Bias | None,
) -> list[Hypothesis]:
    """`step` and `keep` are a stepper's, with log-probabilities for logits.

    With one beam, this is the greedy search beside the hotwords that may take a word's place.
    """

    def rank(total: float, tokens: int) -> float:
        return total / tokens if beams > 1 else total

    finished: list[list[tuple[float, Hypothesis]]] = [[] for _ in limits]
    live = [_Beam(row, 0.0, Hypothesis(), bias and _Claim(bias.spotter.start)) for row in range(len(limits))]
    tokens = prefix
    while live:
        survivors: list[tuple[int, _Beam]] = []
        for row, (offers, hopes) in _offers(step(tokens), live, end, beams, bias).items():
            grown: list[tuple[int, _Beam]] = []
            taken = set()
            for order, offer in enumerate(offers):
                if len(grown) == beams or (order and beams == 1):
                    break
                parent = live[offer.place].hypothesis
                taken.add((offer.place, offer.token))
                if offer.token == end:
                    if order < beams:
                        finished[row].append((rank(offer.total, len(parent.tokens) + 1), parent))
                elif guard(child := _grown(parent, offer), limits[row]):
                    finished[row].append((rank(offer.total, len(parent.tokens) + 1), child))
                else:
                    grown.append((offer.place, _Beam(row, offer.total, child, offer.claim)))
            for offer in [each for each in hopes if (each.place, each.token) not in taken][:MOST_HOPEFUL]:
                if not guard(child := _grown(live[offer.place].hypothesis, offer), limits[row]):
                    grown.append((offer.place, _Beam(row, offer.total, child, offer.claim, offer.hope)))
            # A row is settled when `beams` endings all beat its best unfinished text, token for token.
            ranks = sorted((each for each, _ in finished[row]), reverse=True)
            if len(ranks) < beams or any(
                ranks[beams - 1]
                < rank(beam.total if beam.hope is None else beam.hope, len(beam.hypothesis.tokens))
                for _, beam in grown
            ):
                survivors += grown
        survivors = _seated(survivors, live)
        places = [place for place, _ in survivors]
        if places and places != list(range(len(live))):
            keep(torch.tensor(places))
        live = [beam for _, beam in survivors]
        tokens = torch.tensor([beam.hypothesis.tokens[-1:] for beam in live])
    # A loop is very probable token for token, so any text that ended by itself comes first.
    return [
        max(endings, key=lambda ending: (ending[1].stopped is None, ending[0]))[1] for endings in finished
    ]


def _grown(parent: Hypothesis, offer: _Offer) -> Hypothesis:
    return Hypothesis([*parent.tokens, offer.token], [*parent.log_probabilities, offer.score])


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
        own = dict(zip(top_tokens[place], top_scores[place], strict=True)) if beam.hope is None else {}
        if bias is None or table is None:
            offers += [_Offer(beam.total + score, place, token, score) for token, score in own.items()]
            continue
        for offer, is_answer in _biased(beam, place, own, table[place], best[beam.row], end, bias):
            if is_answer:
                offers.append(offer)
            if offer.hope > best[beam.row]:
                hopes.append(offer)
    for offers, hopes in found.values():
        offers.sort(key=lambda offer: -offer.total)
        hopes.sort(key=lambda offer: -offer.hope)
    return found


def _biased(
    beam: _Beam,
    place: int,
    own: dict[int, float],
    scores: NDArray[np.float32],
    best: float,
    end: int,
    bias: Bias,
) -> Iterator[tuple[_Offer, bool]]:
    """The beam's `own` tokens and those that a hotword asks for, each with whether its text may be the answer."""
    assert beam.claim
    claim, match, spotter = beam.claim, beam.claim.match, bias.spotter
    margin = max(spotter.preference.slack, WIDEST_SLACK - spotter.toll) - spotter.toll
    reach = opening_reach = beam.total + margin + PER_TOKEN + MOST_GAINED * spotter.heaviest - best
    if match.credit:
        reach = max(
            reach, min((reach + claim.owed + match.credit) / (1 - REFUND), MOST_COST * spotter.heaviest)
        )
    heard_nothing = not beam.hypothesis.tokens and end == next(iter(own), None)
    for token, score in (({} if heard_nothing else likeliest(scores, -reach)) | own).items():
        piece = b" " if token == end else bias.piece_of(token)
        if -score > opening_reach and token not in own and not spotter.may_continue(match, piece):
            continue
        step = spotter.after(match, piece)
        is_idle = step.match is match and not step.entry  # as a comma is, inside a phrase
        if token not in own and (is_idle or not (step.continues or (step.weight and beam.hope is None))):
            continue
        opened = _Claim(step.match, claim.written, beam.total - MOST_DOUBT)
        after = claim._replace(match=step.match) if step.continues else opened
        if step.spells:
            refund = after.refund - _refunded_share(piece) * score
            after = after._replace(refund=min(MOST_REFUND, refund), tokens=after.tokens + 1)
        total, is_answer = beam.total + score, token in own
        if step.entry:
            paid = spotter.paid(step, after.owed)
            # A text that gained by saying an entry again would be paid to loop.
            total += min(paid, after.refund) if step.entry in claim.written else paid
            is_answer |= total > after.floor
            after = _Claim(step.match, claim.written | {step.entry}, total - MOST_DOUBT)
        hope = total + after.owed + step.match.credit + margin
        if token == end or not step.match.credit or hope < after.floor:
            hope = -math.inf
        yield _Offer(total, place, token, score, after, hope), is_answer


def _refunded_share(piece: bytes) -> float:
    if piece.startswith(b" "):
        return 0.0
    return REFUND if piece.isascii() else SHORT_TOKEN_REFUND


def _seated(survivors: list[tuple[int, _Beam]], before: Sequence[_Beam]) -> list[tuple[int, _Beam]]:
    """In the order that leaves most places with the clip that they held, whose memory then need not move."""
    waiting: dict[int, list[tuple[int, _Beam]]] = {}
    for survivor in reversed(survivors):
        waiting.setdefault(survivor[1].row, []).append(survivor)
    seats = [waiting[beam.row].pop() if waiting.get(beam.row) else None for beam in before[: len(survivors)]]
    rest = (survivor for own in waiting.values() for survivor in reversed(own))
    return [*(seat or next(rest) for seat in seats), *rest]
