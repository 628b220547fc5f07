"""Characters that differ with the keyboard or the font, and marks that a writer may leave out."""

import re
import unicodedata
from functools import cache

# Full and half widths, and the presentation forms of Latin, Hebrew and Arabic. NFKC on all would make 10² into 102.
_COMPATIBLE = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\uff01-\uffee]+")
_RIGHT_TO_LEFT = re.compile("[\u0591-\u08ff]")
_MARKS = [
    code
    for code in (*range(0x0591, 0x0700), *range(0x08CA, 0x0900))
    if unicodedata.category(chr(code)) == "Mn"
]
_NEED_THEIR_MARKS = ("ks", "yi")
_SILENT = "\u0640\u06e5\u06e6"  # the stroke that stretches a word, and the Quran's small vowel letters
_KEYBOARDS = dict(zip("کہۀۂۃأإٱ۰۱۲۳۴۵۶۷۸۹װױײ", [*"كهههةااا٠١٢٣٤٥٦٧٨٩", "וו", "וי", "יי"], strict=True))
# Pashto tells the Persian yeh from the Arabic one, and Arabic and Uyghur tell the dotless one from both.
_YEHS = {"ps": {"ى": "ی"}, "fa": {"ی": "ي", "ى": "ي"}, "ur": {"ی": "ي", "ى": "ي"}}


def without_variants(text: str, code: str | None) -> str:
    text = unicodedata.normalize("NFC", _COMPATIBLE.sub(_compatible, text))
    return text.translate(_table(code)) if _RIGHT_TO_LEFT.search(text) else text


def _compatible(found: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", found[0])


@cache
def _table(code: str | None) -> dict[int, str]:
    letters = {**dict.fromkeys(_SILENT, ""), **_KEYBOARDS, **_YEHS.get(code or "", {"ی": "ي"})}
    marks = dict.fromkeys(() if code in _NEED_THEIR_MARKS else _MARKS, "")
    return marks | {ord(letter): usual for letter, usual in letters.items()}
