"""What a score forgives: its normaliser, and the user's own equivalent spellings."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from eartune.results.scores import Normalizer
from eartune.scoring.normalize import basic, normalize
from eartune.scoring.phrases import Phrases
from eartune.scoring.scripts import UNSPACED

Normalize: TypeAlias = Callable[[str, str | None], str]  # given a text and its language
Replacement: TypeAlias = tuple[str, str]

# A version goes up with any change that can move a score, and the earlier one stays for the runs that began with it.
DEFAULT, SPOKEN, NONE = Normalizer("default", 2), Normalizer("spoken", 1), Normalizer("none", 1)
FIRST_DEFAULT = Normalizer("basic", 1)
OWN: dict[Normalizer, Normalize] = {
    DEFAULT: normalize,
    SPOKEN: normalize,  # the rest takes both texts
    NONE: lambda text, language: text.strip(),
    FIRST_DEFAULT: basic,
}

_PIECE = re.compile(rf"[{UNSPACED}]|[^{UNSPACED}\s]+")


class Rules:
    def __init__(
        self,
        normalizer: Normalizer = DEFAULT,
        function: Normalize | None = None,
        replacements: Sequence[Replacement] = (),
    ) -> None:
        """`function` is for a normaliser that is not among `OWN`."""
        self.normalizer, self.replacements = normalizer, tuple(replacements)
        self.function = function = function or OWN[normalizer]
        self.leading = _replacing(function, replacements)
        # What the `spoken` figures start from, whichever figures lead.
        self.plain = self.leading if function is normalize else _replacing(normalize, replacements)


def _replacing(function: Normalize, replacements: Sequence[Replacement]) -> Normalize:
    listed: dict[str | None, Phrases] = {}

    def replaced(text: str, language: str | None) -> str:
        if language not in listed:
            usual = _usual(
                (function(one, language), function(other, language)) for one, other in replacements
            )
            listed[language] = Phrases({tuple(_PIECE.findall(each)): usual[each] for each in usual})
        text = function(text, language)
        if not (found := list(listed[language].longest(tuple(_PIECE.findall(text))))):
            return text
        pieces, parts, done = list(_PIECE.finditer(text)), [], 0
        for start, end, spelling in found:
            parts += [text[done : pieces[start].start()], spelling]
            done = pieces[end - 1].end()
        return " ".join(("".join(parts) + text[done:]).split())

    return replaced if replacements else function


def _usual(pairs: Iterable[Replacement]) -> dict[str, str]:
    """One spelling for each set that the pairs make equal, whichever way round and in however many steps."""
    toward: dict[str, str] = {}

    def last(spelling: str) -> str:
        while (further := toward.setdefault(spelling, spelling)) != spelling:
            toward[spelling], spelling = toward[further], further
        return spelling

    for one, other in pairs:
        if one:  # else the normaliser has dropped it already
            source, target = last(one), last(other)
            toward[source if source else target] = target if source else source
    return {spelling: last(spelling) for spelling in toward}


DEFAULT_RULES = Rules()
