"""Places where the text and the model's own reading certainly agree. They keep alignment linear in length."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from eartune.longform.alignment.frames import Frames
from eartune.longform.alignment.transcript import Token

SIDE = 5  # letters that must agree on each side of a word's start
SPACING = 250  # frames, at least, between the anchors that are kept
_MOST_CANDIDATES = 8  # of a phrase that the text repeats


class Anchor(NamedTuple):
    token: int
    frame: int  # where that token begins


class _Match(NamedTuple):
    decoded: int  # letters into the model's reading
    written: int  # letters into the text
    token: int


def find_anchors(tokens: Sequence[Token], frames: Frames) -> list[Anchor]:
    chain = _longest_chain(_matches(tokens, frames.letters))
    anchors: list[Anchor] = []
    # A match in step with both neighbours is no accident, and is not at the edge of a skipped passage.
    for before, match, after in zip(chain, chain[1:], chain[2:], strict=False):
        frame = int(frames.onsets[match.decoded])
        is_due = not anchors or frame - anchors[-1].frame >= SPACING
        if is_due and _in_step(before, match) and _in_step(match, after):
            anchors.append(Anchor(match.token, frame))
    return anchors


def _matches(tokens: Sequence[Token], decoded: str) -> list[_Match]:
    written = "".join(token.letters for token in tokens)
    places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for index, start in enumerate(accumulate((len(token.letters) for token in tokens[:-1]), initial=0)):
        if tokens[index].letters and SIDE <= start <= len(written) - SIDE:
            places[written[start - SIDE : start + SIDE]].append((start, index))
    matches = []
    for at in range(SIDE, len(decoded) - SIDE + 1):
        if candidates := places.get(decoded[at - SIDE : at + SIDE]):
            expected = bisect_left(candidates, (at * len(written) // len(decoded), 0))
            first = max(0, min(expected - _MOST_CANDIDATES // 2, len(candidates) - _MOST_CANDIDATES))
            # Latest first, so that a rising chain takes at most one of them.
            matches += [
                _Match(at, *place) for place in reversed(candidates[first : first + _MOST_CANDIDATES])
            ]
    return matches


def _longest_chain(matches: list[_Match]) -> list[_Match]:
    """The most matches that go forward in the text as they do in time."""
    ends: list[int] = []  # the least place in the text where a chain of each length ends
    lasts: list[int] = []
    previous = []
    for index, match in enumerate(matches):
        length = bisect_left(ends, match.written)
        previous.append(lasts[length - 1] if length else -1)
        ends[length : length + 1], lasts[length : length + 1] = [match.written], [index]
    chain, index = [], lasts[-1] if lasts else -1
    while index >= 0:
        chain.append(matches[index])
        index = previous[index]
    return chain[::-1]


def _in_step(first: _Match, second: _Match) -> bool:
    decoded, written = second.decoded - first.decoded, second.written - first.written
    return abs(decoded - written) <= 3 + 0.15 * written
