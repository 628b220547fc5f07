"""Whole numbers as a language's words, from CLDR's rules: in every gender and case, and for every region."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from itertools import product
from typing import Any, TypeAlias

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from eartune.scoring.normalize import normalize
from eartune.scoring.phrases import Phrase
from eartune.scoring.spoken.wording import wording_of
from eartune.scoring.spoken.words import folded, spoken_words

Rule: TypeAlias = tuple[RbnfEngine, str]

LONGEST = 15  # digits; the library finds a number's rule through a float
# Rules that agree on these are taken for the same.
_PROBES = (0, 1, 2, 3, 4, 16, 21, 70, 80, 101, 200, 1001, 2000, 10**5, 10**6, 10**9)
# The library's years drop their zeros in some languages, and the days of a lunar month are no numbers.
_UNUSED = re.compile("year|days|financial")


def _engine(name: str) -> RbnfEngine:
    """One that remembers the parts of numbers, which it spells by calling itself."""
    engine = RbnfEngine.for_language(name)
    spell = engine.iter_format_number

    @lru_cache(1 << 14)
    def remembered(number: int | str, ruleset_name: str, **options: Any) -> tuple[str]:
        return ("".join(spell(number, ruleset_name, **options)),)

    vars(engine)["iter_format_number"] = remembered
    return engine


class Numbers:
    def __init__(self, code: str) -> None:
        self.code, self.wording = code, wording_of(code)
        self._engines = [
            _engine(name) for name in RbnfEngine.get_supported_languages() if name.partition("_")[0] == code
        ]
        self.cardinals = lru_cache(1 << 14)(lambda number: self._spell(number, self._cardinal_rules))
        self.ordinals = lru_cache(1 << 14)(lambda number: self._spell(number, self._ordinal_rules))
        self.phrases = lru_cache(1 << 14)(self._phrases)
        self.variants = cache(self._variants)

    @cached_property
    def scales(self) -> dict[str, int]:
        """Words such as `hundred` and `millions`, with their powers of ten."""
        small = {word for number in (1, 2, 5) for phrase in self.cardinals(number) for word in phrase}
        return {
            phrase[-1]: power
            for power in (12, 9, 8, 7, 6, 5, 4, 3, 2)
            for times in (1, 2, 5)
            for phrase in self.cardinals(times * 10**power)
            if (len(phrase) == 2 and phrase[0] in small) or (len(phrase) == 1 and times == 1)
        }

    @cached_property
    def below_100(self) -> frozenset[str]:
        return frozenset(letters for number in range(100) for letters in self.unspaced(number))

    @cached_property
    def point(self) -> tuple[Phrase, ...]:
        return self._beside_sevens("7.7") + tuple(filter(None, self.phrases(self.wording.point)))

    @cached_property
    def minus(self) -> tuple[Phrase, ...]:
        return (*self._beside_sevens("-7"), *self.signs("-"), ("-",))

    def unspaced(self, number: int) -> set[str]:
        """Its cardinals in all their variants, without spaces."""
        ways = (way for phrase in self.cardinals(number) for way in product(*map(self.variants, phrase)))
        return {"".join(map("".join, way)) for way in ways}

    def signs(self, written: str) -> tuple[Phrase, ...]:
        return self.phrases(self.wording.signs[written]) if written in self.wording.signs else ()

    def _phrases(self, alternatives: str) -> tuple[Phrase, ...]:
        # A soft hyphen parts the pieces of a number that is written as one word.
        texts = alternatives.replace("\xad", " ").split("|")
        return tuple(tuple(spoken_words(folded(normalize(text, self.code), self.code))) for text in texts)

    def _variants(self, word: str) -> tuple[Phrase, ...]:
        """The word, and what else it may be in a number."""
        found = [word]
        for pattern, others in self.wording.variants.items():
            found += [
                re.sub(pattern, other, each) for each in dict.fromkeys(found) for other in others.split("|")
            ]
        return tuple(tuple(spoken_words(each)) for each in dict.fromkeys(found))

    def _beside_sevens(self, number: str) -> tuple[Phrase, ...]:
        sevens = "|".join(" ?".join(phrase) for phrase in sorted(self.cardinals(7), reverse=True))
        spelt = (" ".join(phrase) for phrase in self._spell(number, self._rules("cardinal")))
        found = (re.fullmatch(f"(?:{sevens})?(.+?)(?:{sevens})", text) for text in spelt)
        return tuple(dict.fromkeys(tuple(each[1].split()) for each in found if each and each[1].strip()))

    @cached_property
    def _cardinal_rules(self) -> list[Rule]:
        return self._distinct(self._rules("cardinal|numbering"))

    @cached_property
    def _ordinal_rules(self) -> list[Rule]:
        return self._distinct(self._rules("ordinal"))

    def _rules(self, kind: str) -> list[Rule]:
        return [
            (engine, name)
            for engine in self._engines
            for name, rules in engine.rulesets.items()
            if re.match(f"spellout-({kind})", name) and not rules.is_private and not _UNUSED.search(name)
        ]

    def _distinct(self, rules: list[Rule]) -> list[Rule]:
        return list({tuple(self._spell(each, [rule]) for each in _PROBES): rule for rule in rules}.values())

    def _spell(self, number: int | str, rules: Iterable[Rule]) -> tuple[Phrase, ...]:
        texts: dict[str, None] = {}
        for engine, name in rules:
            with suppress(RbnfError):  # it has no rule for this number
                texts["".join(engine.iter_format_number(number, name))] = None
        return tuple(dict.fromkeys(filter(None, self._phrases("|".join(texts)))))


numbers_of = cache(Numbers)
