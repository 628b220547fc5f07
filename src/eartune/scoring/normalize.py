"""The normaliser that both sides of a score pass through. It forgives writing, and never wording."""

import re
import unicodedata

from eartune.scoring.languages import language_code
from eartune.scoring.markers import without_markers
from eartune.scoring.scripts import UNSPACED
from eartune.scoring.variants import without_variants

_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_SPACE_BY_UNSPACED = re.compile(f"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")
_NOT_PLAIN = re.compile(r"[^\w\s]|[_\u02bc]")

# Languages in which the capital of i is İ, and the capital of ı is I.
_DOTTED_I = {"tr", "tur", "turkish", "türkçe", "az", "aze", "azj", "azerbaijani", "azeri", "crh", "gag"}
_APOSTROPHES = "'\u2019\u2018\u02bc\u05f3\uff07"
_JOINERS = "\u200c\u200d"  # invisible, and part of the spelling in Persian and Indic scripts
_ZERO_WIDTH_SPACE = "\u200b"
_ARMENIAN_TONES = "\u055b\u055c\u055e"  # punctuation that stands inside a word
_INSIDE_NUMERALS = ".,:/\u066b\u066c"
_PERCENT_SIGNS = "%\u2030\u066a"
_SPACED_PERCENT = re.compile(r"(?<=\d)\s(?=%)")
_BARE_POINT = re.compile(r"\.(?<![^\s$€£(-]\.)(?=\d)")  # .5, whose point would go as punctuation


def normalize(text: str, language: str | None = None) -> str:
    """`basic`, without annotation markers, optional vowel marks, or variants of width and keyboard."""
    text = without_markers(text)
    if not text.isascii():
        text = without_variants(text, language_code(language))
    if "%" in text:
        text = _SPACED_PERCENT.sub("", text)
    return basic(_BARE_POINT.sub("0.", text), language)


def basic(text: str, language: str | None = None) -> str:
    """Compose, fold case and drop punctuation. Marks, numerals and apostrophes inside words stay."""
    text = unicodedata.normalize("NFC", text)
    if has_dotted_i(language):
        text = text.replace("I", "ı")
    text = unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))
    return " ".join(unicodedata.normalize("NFC", _NOT_PLAIN.sub(_replacement, text)).split())


def has_dotted_i(language: str | None) -> bool:
    return language is not None and re.split("[-_]", language.strip().lower())[0] in _DOTTED_I


def characters(normalized: str) -> str:
    """What CER counts. Beside an unspaced script a space is the writer's whim, and is left out."""
    return (
        normalized
        if normalized.isascii() or " " not in normalized
        else _SPACE_BY_UNSPACED.sub("", normalized)
    )


def script_balance(normalized: str) -> int:
    """Characters of unspaced scripts minus words of spaced ones: above 0 where WER means little."""
    spaced, unspaced = (normalized, 0) if normalized.isascii() else _UNSPACED_CHARACTER.subn(" ", normalized)
    return unspaced - len(spaced.split())


def _replacement(found: re.Match[str]) -> str:
    sign, text, place = found[0], found.string, found.start()
    before, after = text[place - 1 : place] if place else "", text[place + 1 : place + 2]
    category = unicodedata.category(sign)
    if sign in _APOSTROPHES and _in_spaced_word(before) and _in_spaced_word(after):
        return "'"
    if sign in _ARMENIAN_TONES or (category == "Cf" and sign not in _JOINERS + _ZERO_WIDTH_SPACE):
        return ""
    if not (category[0] == "P" or category == "Cc" or sign == _ZERO_WIDTH_SPACE):
        return sign
    if _belongs_to_numeral(before, sign, after):
        return sign
    return "" if _UNSPACED_CHARACTER.search(before + after) else " "


def _in_spaced_word(character: str) -> bool:
    return (
        bool(character)
        and unicodedata.category(character)[0] in "LMN"
        and not _UNSPACED_CHARACTER.match(character)
    )


def _belongs_to_numeral(before: str, sign: str, after: str) -> bool:
    if sign in _PERCENT_SIGNS:
        return before.isdecimal() or after.isdecimal()
    if sign == "-":
        return not before.strip() and after.isdecimal()
    return sign in _INSIDE_NUMERALS and before.isdecimal() and after.isdecimal()
