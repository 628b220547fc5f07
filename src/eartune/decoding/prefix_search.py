"""CTC's prefix beam search, with an n-gram model, hotwords or both."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from eartune.decoding.fusion import Context, Fusion
from eartune.decoding.hotwords import Bias, Match

Scores: TypeAlias = NDArray[np.float32]  # (frames, vocabulary) log-probabilities

BEAMS = 32
WIDTH = 10.0  # nats behind the best prefix, past which another is dropped
DEEPEST = 24.0  # nats below a frame's best token, past which none is tried
MOST_TRIED = 10  # tokens of one frame
MOST_HOPEFUL = 8  # prefixes that are kept, beside the beams, for a hotword that they have begun
_LARGEST_EXPONENT = 200.0


@dataclass(eq=False, slots=True)
class _Prefix:
    parent: "_Prefix | None"
    token: int
    is_spaced: bool
    context: Context | None
    match: Match | None
    factor: float = 1.0  # by which its last token multiplied its probability
    hope: float = 1.0  # the factor of its match's credit


# A prefix's probability by the paths that end in a blank, and by those that end in its last token.
_Beams: TypeAlias = dict[_Prefix, list[float]]


@dataclass(frozen=True)
class PrefixSearch:
    pieces: Sequence[str]
    blank: int
    fusion: Fusion | None
    bias: Bias | None
    beams: int = BEAMS

    @property
    def _floor(self) -> float:
        """A heavy n-gram model can make up for more, so it widens the search."""
        return math.exp(-WIDTH * max(1.0, self.fusion.weight if self.fusion else 1.0))

    def __call__(self, scores: Scores) -> list[int]:
        """Each frame's token on the likeliest path that spells the best text."""
        root = _Prefix(
            None,
            self.blank,
            True,
            self.fusion.start if self.fusion else None,
            self.bias and self.bias.spotter.start,
        )
        beams: _Beams = {root: [1.0, 0.0]}
        known: dict[tuple[_Prefix, int], _Prefix] = {}
        was_quiet = True
        for blank, tried in self._frames(scores):
            if tried:
                beams = self._pruned(self._stepped(beams, blank, tried, known))
            elif not was_quiet:
                beams = {prefix: [sum(ends), 0.0] for prefix, ends in beams.items()}
            was_quiet = not tried
        best: _Prefix = max(beams, key=lambda prefix: math.log(sum(beams[prefix])) + self._at_end(prefix))
        tokens = []
        while best.parent:
            tokens.append(best.token)
            best = best.parent
        return _aligned(scores, tokens[::-1], self.blank)

    def _frames(self, scores: Scores) -> Iterator[tuple[float, list[tuple[int, float]]]]:
        """The chance of a blank and of the likeliest tokens, as shares of the best. A marker counts as a blank."""
        shares = np.exp(np.nan_to_num(scores - scores.max(1, keepdims=True)), dtype=np.float64)
        silent = [token for token, piece in enumerate(self.pieces) if not piece]
        blanks = shares[:, silent].sum(1) + 1e-30
        shares[:, silent] = 0.0
        most = min(MOST_TRIED, shares.shape[1])
        tokens = np.argpartition(shares, -most, axis=1)[:, -most:]
        tokens = np.take_along_axis(tokens, np.argsort(-np.take_along_axis(shares, tokens, 1), axis=1), 1)
        chances = np.take_along_axis(shares, tokens, 1)
        counts = (chances > math.exp(-DEEPEST)).sum(1)
        for blank, count, own, chance in zip(
            blanks.tolist(), counts.tolist(), tokens.tolist(), chances.tolist(), strict=True
        ):
            yield blank, list(zip(own[:count], chance, strict=False))

    def _stepped(
        self,
        beams: _Beams,
        blank: float,
        tried: list[tuple[int, float]],
        known: dict[tuple[_Prefix, int], _Prefix],
    ) -> _Beams:
        floor, chances = self._floor, dict(tried)
        grown = {
            prefix: [(ended + going) * blank, going * chances.get(prefix.token, 0.0)]
            for prefix, (ended, going) in beams.items()
        }
        for prefix, (ended, going) in beams.items():
            least = floor / prefix.hope / (ended + going)
            for token, chance in tried:
                if chance < least and token != tried[0][0]:
                    break
                reached = chance * (ended if token == prefix.token else ended + going)
                if prefix.is_spaced and self.pieces[token] == " ":  # a second space makes no other text
                    grown[prefix][0] += reached
                elif reached:
                    child = known.get((prefix, token)) or known.setdefault(
                        (prefix, token), self._child(prefix, token)
                    )
                    grown.setdefault(child, [0.0, 0.0])[1] += reached * child.factor
        return grown

    def _child(self, prefix: _Prefix, token: int) -> _Prefix:
        context, match, gain, is_listed = prefix.context, prefix.match, 0.0, False
        if self.bias and prefix.match:
            step = self.bias.after(prefix.match, token)
            match, gain, is_listed = step.match, self.bias.spotter.paid(step), step.continues
        if self.fusion and context:
            context, fused = self.fusion.after(context, self.fusion.folded(self.pieces[token]), is_listed)
            gain += fused
        factor = math.exp(max(-_LARGEST_EXPONENT, min(gain, _LARGEST_EXPONENT)))
        hope = math.exp(min(match.credit, _LARGEST_EXPONENT)) if match else 1.0
        return _Prefix(prefix, token, self.pieces[token].endswith(" "), context, match, factor, hope)

    def _pruned(self, beams: _Beams) -> _Beams:
        """Scaled so that the best has a probability of 1."""
        totals = {prefix: ended + going for prefix, (ended, going) in beams.items()}
        best = max(totals.values())
        floor = best * self._floor
        kept = [prefix for prefix, total in totals.items() if total * prefix.hope > floor]
        if len(kept) > self.beams:
            kept.sort(key=totals.__getitem__, reverse=True)
            hopeful = (prefix for prefix in kept[self.beams :] if prefix.hope > 1)
            kept[self.beams :] = heapq.nlargest(MOST_HOPEFUL, hopeful, lambda each: totals[each] * each.hope)
        return {prefix: [beams[prefix][0] / best, beams[prefix][1] / best] for prefix in kept}

    def _at_end(self, prefix: _Prefix) -> float:
        earned = self.bias.spotter.at_end(prefix.match) if self.bias and prefix.match else 0.0
        return earned + (
            self.fusion.at_end(prefix.context, earned > 0) if self.fusion and prefix.context else 0.0
        )


def _aligned(scores: Scores, tokens: list[int], blank: int) -> list[int]:
    """Viterbi over the tokens, with a blank before, between and after them."""
    states = np.full(2 * len(tokens) + 1, blank)
    states[1::2] = tokens
    skips = np.full(len(states), -np.inf)
    skips[2:][states[2:] != states[:-2]] = 0.0
    totals = np.full(len(states) + 2, -np.inf)  # two states before the first, so that all can look back
    totals[2] = 0.0
    steps = np.empty((len(scores), len(states)), np.int8)
    for frame, own in enumerate(np.nan_to_num(scores[:, states], neginf=-1e9)):
        offers = np.array((totals[2:], totals[1:-1], totals[:-2] + skips))
        steps[frame] = offers.argmax(0)
        totals[2:] = offers.max(0) + own
    state, path = len(states) - 1 - int(totals[-2] > totals[-1]), []
    for frame in reversed(range(len(scores))):
        path.append(int(states[state]))
        state -= int(steps[frame, state])
    return path[::-1]
