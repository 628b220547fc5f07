"""From a transcript to the characters that a model is taught."""

import re
import unicodedata
from collections.abc import Container
from typing import Literal, TypeAlias

from eartune.scoring.normalize import characters, normalize

Case: TypeAlias = Literal["upper", "lower", "both"]

BAR = "|"  # CTC vocabularies keep it for the space between words
_SIGNS = re.compile(r"(?:[^\w\s]|_)+")
_APOSTROPHES = "'\u2019\u2018"
_JOINERS = "\u200c\u200d"  # invisible, and part of the spelling in Persian and Indic scripts
_SPOKEN = "%"


def fold(text: str, case: Case, language: str | None = None) -> str:
    """Composed text in a vocabulary's case."""
    text = unicodedata.normalize("NFC", text)
    dotted = language is not None and normalize("I", language) == "ı"
    if case == "lower":
        text = (text.replace("I", "ı") if dotted else text).replace("İ", "i").lower()
    elif case == "upper":
        # A letter with no capital of its own stays: ß must not be taught as SS.
        text = text.replace("i", "İ") if dotted else text
        text = "".join(capital if len(capital := letter.upper()) == 1 else letter for letter in text)
    return unicodedata.normalize("NFC", text)


def is_punctuation(character: str) -> bool:
    if character in _JOINERS + _SPOKEN:
        return False
    category = unicodedata.category(character)
    return character == BAR or category[0] == "P" or category in ("Cc", "Cf")


def strip_punctuation(text: str, known: Container[str], punctuates: bool = False) -> str:
    """Words with single spaces between. Apostrophes inside words stay, and so does `known` punctuation.

    For a model that `punctuates`, any apostrophe stays, and a quote that goes leaves no space beside a mark.
    """

    def replacement(found: re.Match[str]) -> str:
        if punctuates and any(sign in known and is_punctuation(sign) for sign in found[0]):
            return "".join(sign for sign in found[0] if sign in known or not is_punctuation(sign))
        return "".join(_sign(text, place, known) for place in range(*found.span()))

    return " ".join(_SIGNS.sub(replacement, text).split())


def _sign(text: str, place: int, known: Container[str]) -> str:
    sign, before, after = text[place], text[max(0, place - 1) : place], text[place + 1 : place + 2]
    if sign in _APOSTROPHES:
        if _is_letter(before) and _is_letter(after):
            return sign if sign in known and "'" not in known else "'"
    elif not is_punctuation(sign) or (sign in known and sign != BAR):
        return sign
    if unicodedata.category(sign) == "Cf" and sign != "\u200b":
        return ""
    # A script that is written without spaces must not gain them from its punctuation.
    return " " if " " in characters(f"{before} {after}") else ""


def _is_letter(character: str) -> bool:
    return bool(character) and unicodedata.category(character)[0] in "LMN"
