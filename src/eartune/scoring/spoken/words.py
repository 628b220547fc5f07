"""A normalised text without the differences that nobody can hear, and as the words that are counted."""

import re
import unicodedata
from functools import cache

from opencc import OpenCC

from eartune.scoring.scripts import UNSPACED, Translation
from eartune.scoring.spoken.wording import wording_of

_WORD = re.compile(f"[{UNSPACED}]|[^{UNSPACED} ]+")
_ALIKE = {
    **dict.fromkeys("\u200c\u200d\u093c", ""),  # joiners, and the Devanagari dot that many leave out
    **{"ё": "е", "−": "-", "\u066a": "%", "\u066b": ".", "\u066c": ",", "〇": "零", "œ": "oe"},
    **{each: " " + unicodedata.normalize("NFKC", each).replace("\u2044", "/") for each in "¼½¾⅓⅔⅕⅙⅛⅜⅝⅞"},
}
_ARABIC = {"آ": "ا", "ؤ": "و", "ئ": "ي", "ى": "ي", "ة": "ه"}  # which are other letters in Uyghur
# Pairs that sound alike, of which OpenCC writes the one for the other only in some words or regions.
_HAN = dict(
    zip(
        "著妳牠藉覆揹瞭伕甯薰甦鎗燄暱濬菓籐隄荳彷瑯觔颚鲶",
        "着你它借复背了夫宁熏苏枪焰昵浚果藤堤豆仿琅斤腭鲇",
        strict=True,
    )
)


def spoken_form(normalized: str, code: str) -> str:
    """Folded, and without fillers."""
    text = folded(normalized, code)
    if (bare := _fillers(code).sub("", f" {text} ")) != f" {text} ":
        return " ".join(bare.split())
    return text


def folded(normalized: str, code: str) -> str:
    return normalized if normalized.isascii() else normalized.translate(_letters(code))


def spoken_words(text: str) -> list[str]:
    """Each character of an unspaced script is a word."""
    return text.split() if text.isascii() else _WORD.findall(text)


@cache
def _fillers(code: str) -> re.Pattern[str]:
    wording = wording_of(code)
    spaced = f" (?:hm+|mhm|mmm+{f'|{wording.fillers}' * bool(wording.fillers)})(?= )"
    return re.compile(spaced + f"|{wording.unspaced_fillers}" * bool(wording.unspaced_fillers))


@cache
def _letters(code: str) -> Translation:
    def usual(letter: str) -> str:
        if letter.isdecimal():
            return str(unicodedata.decimal(letter))
        if code != "ja" and unicodedata.name(letter, "").startswith("CJK"):
            return simplified(letter)
        return _ALIKE.get(letter, letter if code == "ug" else _ARABIC.get(letter, letter))

    return Translation(usual)


_converter = cache(OpenCC)


def simplified(letter: str) -> str:
    """One character at a time: converting by phrase would turn the same character two ways in two texts."""
    if letter in _HAN:
        return _HAN[letter]
    for conversion in ("t2s", "s2t", "t2s"):  # the round trip joins two Simplified forms of one character
        letter = _converter(conversion).convert(letter)
    if not letter.encode("gb2312", "ignore"):  # not a common Simplified one, so perhaps a regional form
        letter = _converter("tw2s").convert(_converter("hk2s").convert(letter))
    return _HAN.get(letter, letter)
