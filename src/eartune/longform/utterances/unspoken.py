"""Numerals match whatever is said in their place. This tells when that is nothing: a verse or a page number."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from eartune.longform.alignment import align
from eartune.longform.alignment.frames import Frames
from eartune.longform.alignment.transcript import Token
from eartune.longform.joining import is_unspaced
from eartune.options import Seconds

UNSPOKEN = "a number or name that is not read aloud"
MAYBE_UNSPOKEN = "a number may not be read aloud"
_LETTERS_A_DIGIT = 2  # at the least, zeros aside: a syllable


class Gap(NamedTuple):
    """The tokens between two that were found, and how many letters the model heard there."""

    tokens: Sequence[Token]
    heard: int

    def unspoken(self, text: str) -> Sequence[Token]:
        """Up to the last numeral, as in `Page 12`, or to a colon after a name that opens a line."""
        if self.heard or not self.tokens:
            return []
        start = self.tokens[0].start
        opens_line = not text[text.rfind("\n", 0, start) + 1 : start].strip()
        written = [text[token.start : token.end] for token in self.tokens]
        ends = (at for at, word in enumerate(written, 1) if _digits(word) or (opens_line and word[-1] == ":"))
        return self.tokens[: max(ends, default=0)]

    def falls_short(self, text: str) -> bool:
        """Whether too little was heard for its numerals, as for `12And` or a number beside a misheard word."""
        unspelt = "".join(text[token.start : token.end] for token in self.tokens if not token.letters)
        if not (digits := _digits(unspelt)):
            return False
        each = 1 if any(map(is_unspaced, unspelt)) else _LETTERS_A_DIGIT
        others = sum(map(str.isalpha, unspelt)) + sum(len(token.letters) for token in self.tokens) / 2
        return self.heard < each * max(1, sum(map(bool, digits))) + others


def doubtful_numerals(text: str, tokens: Sequence[Token], frames: Frames) -> Iterator[Token]:
    """For text whose rows are already cut."""
    if not _digits(text):
        return
    found = [(at, *span) for at, span in enumerate(align(tokens, frames)) if span]
    edges: list[tuple[int, Seconds, Seconds]] = [(-1, 0.0, 0.0), *found, (len(tokens), float("inf"), 0.0)]
    for (before, _, start), (after, end, _) in pairwise(edges):
        gap = Gap(tokens[before + 1 : after], len(frames.letters[frames.between(start, end)]))
        if gap.falls_short(text):
            yield from (token for token in gap.tokens if _digits(text[token.start : token.end]))


def _digits(text: str) -> list[int]:
    """Raised ones too."""
    return [unicodedata.digit(each) for each in text if each.isdigit()]
