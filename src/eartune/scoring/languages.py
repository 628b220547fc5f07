"""The language whose rules a text is scored by."""

import re
from functools import cache

from langcodes import Language, LanguageTagError

# Of the languages that have rules or number words here. Whisper's own list would bring in transformers.
_NAMES = """afrikaans:af akan:ak twi:ak tw:ak amharic:am arabic:ar azerbaijani:az azeri:az belarusian:be bulgarian:bg
    bosnian:bs catalan:ca czech:cs welsh:cy danish:da german:de deutsch:de ewe:ee greek:el english:en esperanto:eo
    spanish:es español:es castilian:es estonian:et persian:fa farsi:fa fulah:ff finnish:fi filipino:fil tagalog:fil
    faroese:fo french:fr français:fr irish:ga hebrew:he hindi:hi croatian:hr hungarian:hu armenian:hy indonesian:id
    icelandic:is italian:it japanese:ja georgian:ka kazakh:kk khmer:km korean:ko kashmiri:ks kyrgyz:ky
    luxembourgish:lb lao:lo lithuanian:lt latvian:lv macedonian:mk malay:ms maltese:mt burmese:my myanmar:my
    nepali:ne dutch:nl flemish:nl nynorsk:nn norwegian:no nb:no nob:no polish:pl pashto:ps portuguese:pt quechua:qu
    romanian:ro russian:ru slovak:sk slovenian:sl albanian:sq serbian:sr sundanese:su swedish:sv swahili:sw tamil:ta
    thai:th turkish:tr türkçe:tr uyghur:ug ukrainian:uk urdu:ur vietnamese:vi yiddish:yi cantonese:yue yue:yue
    chinese:zh mandarin:zh zulu:zu"""
_CODES = dict(pair.split(":") for pair in _NAMES.split())
_SCRIPTS = {
    "ja": "\u3040-\u30ff",
    "ko": "\uac00-\ud7a3",
    "zh": "\u3400-\u9fff",
    "fa": "پچژگ",
    "ar": "\u0621-\u064a",
    "uk": "іїєґ",
    "ru": "а-я",
    "el": "α-ω",
    "he": "א-ת",
    "hi": "\u0900-\u097f",
    "th": "\u0e00-\u0e7f",
}
_IN_SCRIPT = {code: re.compile(f"[{letters}]") for code, letters in _SCRIPTS.items()}


@cache
def language_code(language: str | None) -> str | None:
    """`German`, `de-DE` and `deu` all give `de`. An unknown name is returned in lower case."""
    name = re.split(r"[-_(]", (language or "").strip("<|> ").lower())[0].strip()
    if name in _CODES or not name:
        return _CODES.get(name)
    try:
        return Language.get(name).prefer_macrolanguage().language
    except LanguageTagError:
        return name


def usual_language(text: str) -> str:
    """For a lower-case text that names no language: the commonest one of its script."""
    if text.isascii():
        return "en"
    return next((code for code, letters in _IN_SCRIPT.items() if letters.search(text)), "en")
