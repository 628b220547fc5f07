"""From what was heard to cues that can be read: two short lines each, broken where the speech breaks."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import merge
from itertools import accumulate, pairwise, zip_longest
from typing import NamedTuple

from eartune.longform.grouping import closure, group
from eartune.longform.joining import Part
from eartune.options import Seconds
from eartune.results.transcribe import Segment, label_of

LINE_WIDTH = 42  # columns, as broadcasters' style guides have it; a Chinese character takes two
LONGEST_CUE: Seconds = 7.0
SHORTEST_CUE: Seconds = 1.0  # stays on screen this long, unless the next one is due
_PAUSE: Seconds = 1.5  # no cue spans one
_OVERLAP: Seconds = 0.3  # less is the blur of word times, and not two people at once


class _Token(NamedTuple):
    text: str  # with the space before it, if it has one
    start: Seconds
    end: Seconds


def cues_of(parts: Sequence[Part]) -> tuple[Segment, ...]:
    """Cues overlap only where two channels speak at once."""
    channels = dict.fromkeys(part.channel for part in parts)
    sides = (
        [cue for part in parts if part.channel == channel for cue in _cues(list(_tokens(part)), channel)]
        for channel in channels
    )
    cues = list(merge(*sides, key=lambda cue: cue.start))
    shown: list[Segment] = []
    free_from = dict.fromkeys(channels, 0.0)
    ends_at = max((part.end for part in parts), default=0.0)
    for cue, after in zip_longest(cues, cues[1:]):
        start, due = max(cue.start, free_from[cue.channel]), after.start if after else ends_at
        if after and after.channel != cue.channel and cue.end - due > _OVERLAP:
            due = cue.end
        end = max(min(max(cue.end, start + SHORTEST_CUE), due, start + LONGEST_CUE), start + 0.01)
        free_from[cue.channel] = end
        shown.append(replace(cue, start=start, end=end))
    return tuple(shown)


def _cues(tokens: list[_Token], channel: int | None) -> Iterator[Segment]:
    first_line = LINE_WIDTH - len(label_of(channel))
    widths = [0, *accumulate(_width(token.text) for token in tokens)]
    # Where a line that starts with the token starts: past the space before it.
    lefts = [edge + token.text.startswith(" ") for edge, token in zip(widths, tokens, strict=False)]
    pauses = [*(after.start - before.end for before, after in pairwise(tokens)), _PAUSE]
    closures = [closure(token.text) for token in tokens]

    def width(start: int, end: int) -> int:
        return widths[end] - lefts[start]

    def line_breaks(start: int, end: int) -> range:
        earliest = bisect_left(lefts, widths[end] - LINE_WIDTH, start + 1, end)
        return range(earliest, bisect_right(widths, lefts[start] + first_line, start + 1, end))

    def cost(start: int, end: int) -> float | None:
        if (
            tokens[end - 1].end - tokens[start].start > LONGEST_CUE
            or (end - start > 1 and pauses[start] >= _PAUSE)
            or (width(start, end) > first_line and not line_breaks(start, end))
        ):
            return None
        emptiness = 1 - width(start, end) / (2 * LINE_WIDTH)
        return 1.2 + emptiness**2 - 1.5 * closures[end - 1] - 2 * min(pauses[end - 1], 0.5)

    for start, end in group(len(tokens), cost):
        edges = [start, end]
        if width(start, end) > first_line and (breaks := line_breaks(start, end)):
            imbalance = {at: abs(width(start, at) - width(at, end)) - 20 * closures[at - 1] for at in breaks}
            edges.insert(1, min(breaks, key=imbalance.__getitem__))
        lines = (
            "".join(token.text for token in tokens[first:last]).strip() for first, last in pairwise(edges)
        )
        yield Segment(tokens[start].start, tokens[end - 1].end, "\n".join(lines), channel)


def _tokens(part: Part) -> Iterator[_Token]:
    text = " ".join(part.prediction.text.split())
    words = part.prediction.words
    if not words or words[0].start is None:
        yield from _shared_out(text, part.start, part.end)
        return
    position = 0
    for word in words:
        # The text shows whether this script puts a space here.
        is_glued = position > 0 and text.startswith(word.word, position)
        position = text.find(word.word, position) + len(word.word)
        yield from _shared_out(word.word if is_glued else f" {word.word}", word.start or 0.0, word.end or 0.0)


def _shared_out(text: str, start: Seconds, end: Seconds) -> Iterator[_Token]:
    """Words, or the characters of what is too wide for a line, each with its share of the time."""
    texts: list[str] = []
    for word in re.findall(r" ?\S+", re.sub(r"\s+", " ", text)):
        if _width(word.strip()) <= LINE_WIDTH:
            texts.append(word)
            continue
        for place, character in enumerate(word):
            if (
                place
                and (texts[-1] == " " or unicodedata.category(character)[0] in "MP")
                and len(texts[-1]) < 8
            ):
                texts[-1] += character
            else:
                texts.append(character)
    edges = [0, *accumulate(map(len, texts))]
    pace = (end - start) / max(edges[-1], 1)
    for each, (first, last) in zip(texts, pairwise(edges), strict=True):
        yield _Token(each, start + first * pace, start + last * pace)


def _width(text: str) -> int:
    visible = (each for each in text if unicodedata.category(each) != "Mn")
    return sum(2 if unicodedata.east_asian_width(each) in ("W", "F") else 1 for each in visible)
