"""How many of the listed words and phrases that were said came out, and how many came out unsaid."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TypeAlias

from eartune.results.scores import HotwordScores
from eartune.scoring.normalize import normalize
from eartune.scoring.scripts import UNSPACED

Phrase: TypeAlias = tuple[str, ...]

MISSED_NAMED = 10
# Korean joins its particles to a name, as French joins `l'` and English `'s`.
_PIECE = re.compile(f"[{UNSPACED}\uac00-\ud7a3]|[^{UNSPACED}\uac00-\ud7a3' ]+")


def score_hotwords(hotwords: Sequence[str], rows: Iterable[tuple[str, str, str | None]]) -> HotwordScores:
    """Each row is a reference, a hypothesis and their language."""
    listing = cache(lambda language: _Listing(hotwords, language))
    occurrences = false_alarms = 0
    missed: Counter[str] = Counter()
    for reference, hypothesis, language in rows:
        said, said_within = listing(language).find(reference)
        written, written_within = listing(language).find(hypothesis)
        occurrences += said.total()
        missed += said - written_within
        false_alarms += (written - said_within).total()
    recall = 1 - missed.total() / occurrences if occurrences else None
    commonest = tuple(entry for entry, _ in missed.most_common(MISSED_NAMED))
    return HotwordScores(occurrences, recall, false_alarms, commonest)


class _Listing:
    def __init__(self, hotwords: Sequence[str], language: str | None) -> None:
        self.language = language
        self.entries = {phrase: entry for entry in reversed(hotwords) if (phrase := self._pieces(entry))}
        self.lengths: dict[str, set[int]] = {}
        for phrase in self.entries:
            self.lengths.setdefault(phrase[0], set()).add(len(phrase))

    def find(self, text: str) -> tuple[Counter[str], Counter[str]]:
        """The entries in a text: the longest at each place, and then also those that lie within others."""
        pieces, longest, every, taken = self._pieces(text), Counter[str](), Counter[str](), 0
        for start, piece in enumerate(pieces):
            for length in sorted(self.lengths.get(piece, ()), reverse=True):
                if start + length <= len(pieces) and (
                    entry := self.entries.get(pieces[start : start + length])
                ):
                    every[entry] += 1
                    if start >= taken:
                        longest[entry] += 1
                        taken = start + length
        return longest, every

    def _pieces(self, text: str) -> Phrase:
        return tuple(_PIECE.findall(normalize(text, self.language)))
