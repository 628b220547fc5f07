"""The form in which a model's text meets a list of hotwords or an n-gram model: no case and no punctuation."""

import re
import unicodedata
from functools import cache

from eartune.scoring.scripts import UNSPACED
from eartune.scoring.spoken.words import simplified

_UNSPACED = re.compile(f"[{UNSPACED}]")
_HANGUL = re.compile("[\uac00-\ud7a3]")
_APOSTROPHES = "'\u2018\u2019\u02bc"
_SIGNS = "+#&@%$€£"  # part of a name, as in C++ and AT&T
_OPTIONAL_MARKS = re.compile("[\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]")  # of Hebrew and Arabic


@cache
def folded_character(character: str) -> str:
    """A space for whatever parts words. Decomposed, so that it does not matter how an accent was typed."""
    category = unicodedata.category(character)
    if character in _APOSTROPHES:
        return "'"
    if (category == "Cf" and character != "\u200b") or _OPTIONAL_MARKS.match(character):
        return ""
    if category[0] not in "LMN" and character not in _SIGNS:
        return " "
    if unicodedata.name(character, "").startswith("CJK"):  # Whisper writes Chinese in either script
        return simplified(character)
    return "i" if character in "İı" else unicodedata.normalize("NFKD", character).casefold()


def folded(text: str, *, characters_apart: bool = False) -> str:
    """Spaces are kept, so that pieces can be joined. `characters_apart` is for scripts without spaces."""
    if characters_apart:
        text = _UNSPACED.sub(r" \g<0> ", text)
    return "".join(map(folded_character, text))


def is_unspaced(text: str) -> bool:
    return bool(_UNSPACED.search(text))


def stands_alone(character: str) -> bool:
    """Whether a listed word may begin or end here with no space. In Korean, particles follow without one."""
    return bool(_UNSPACED.match(character) or _HANGUL.match(character))
