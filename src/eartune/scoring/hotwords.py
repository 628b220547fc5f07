"""How many of the listed words and phrases that were said came out, and how many came out unsaid."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from eartune.results.scores import HotwordScores
from eartune.scoring.normalize import normalize
from eartune.scoring.phrases import Phrase, Phrases
from eartune.scoring.scripts import UNSPACED

MISSED_NAMED = 10
# Korean joins its particles to a name, as French joins `l'` and English `'s`.
_PIECE = re.compile(f"[{UNSPACED}\uac00-\ud7a3]|[^{UNSPACED}\uac00-\ud7a3' ]+")


def score_hotwords(hotwords: Sequence[str], rows: Iterable[tuple[str, str, str | None]]) -> HotwordScores:
    """Each row is a reference, a hypothesis and their language."""
    listing = cache(lambda language: Phrases({_pieces(entry, language): entry for entry in hotwords}))

    def counted(text: str, language: str | None) -> Iterable[Counter[str]]:
        pieces, listed = _pieces(text, language), listing(language)
        return (Counter(entry for _, _, entry in find(pieces)) for find in (listed.longest, listed.every))

    occurrences = false_alarms = 0
    missed: Counter[str] = Counter()
    for reference, hypothesis, language in rows:
        said, said_within = counted(reference, language)
        written, written_within = counted(hypothesis, language)
        occurrences += said.total()
        missed += said - written_within
        false_alarms += (written - said_within).total()
    recall = (occurrences - missed.total()) / occurrences if occurrences else None
    commonest = tuple(entry for entry, _ in missed.most_common(MISSED_NAMED))
    return HotwordScores(occurrences, recall, false_alarms, commonest)


def _pieces(text: str, language: str | None) -> Phrase:
    return tuple(_PIECE.findall(normalize(text, language)))
