"""Annotation markers: what a transcriber noted and nobody said, such as `[noise]`, `<unk>` or `{breath}`.

A marker is a short stretch of one line, in square brackets, angle brackets or braces. A tag that wraps words, as in
`<UNSURE>harbour</UNSURE>`, is one marker, and its words are speech. Round brackets are ordinary punctuation.
"""

import re
from collections import Counter
from collections.abc import Iterable

from eartune.scoring.scripts import UNSPACED

LONGEST = 80  # characters; brackets further apart than this are more likely to hold speech
MOST_WORDS = 6  # `[door slams in the distance]`. A tag's attributes are not counted


def _bracketed(opening: str, closing: str) -> str:
    opening, closing = re.escape(opening), re.escape(closing)
    is_short = rf"(?=[^\n{opening}{closing}]{{0,{LONGEST}}}{closing})"
    words = rf" *+(?:[^\s{opening}{closing}]++ *+){{0,{MOST_WORDS}}}"
    return f"{opening * 2}{is_short}{words}{closing * 2}|{opening}{is_short}{words}{closing}"


MARKER = re.compile(
    "|".join(
        [
            _bracketed("[", "]"),
            _bracketed("{", "}"),
            _bracketed("［", "］"),
            # With a space or a digit next to it, as in `a < b` or `<5`, the sign is a comparison.
            rf"<<?(?![\s\d=])[^<>\n]{{1,{LONGEST}}}(?<!\s)>>?",
        ]
    )
)
_RUN = re.compile(rf"(?<!\s)\s*+(?:(?:{MARKER.pattern})\s*+)++")
_OPENING_TAG = re.compile(r"<([\w:-]+)")
_CLOSING_TAG = re.compile(r"</([\w:-]+)\s*>")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_CLOSES = frozenset(".,;:!?…)”»。，、；：！？،؛؟।")


def has_markers(text: str) -> bool:
    return ("[" in text or "<" in text or "{" in text or "［" in text) and MARKER.search(text) is not None


def find_markers(text: str) -> list[str]:
    """As they are written, in order. A closing tag is part of the marker that it closes."""
    return [found for found in MARKER.findall(text) if not _CLOSING_TAG.fullmatch(found)]


def count_markers(texts: Iterable[str]) -> Counter[str]:
    return Counter(marker for text in texts if has_markers(text) for marker in find_markers(text))


def without_markers(text: str) -> str:
    """The text as it would have been written without them. One that has none is returned as it is."""
    if not has_markers(text):
        return text
    wrapping = {name.lower() for name in _CLOSING_TAG.findall(text)}

    def parts_words(marker: str) -> bool:
        tag = _CLOSING_TAG.match(marker) or _OPENING_TAG.match(marker)
        return not (tag and tag[1].lower() in wrapping)

    def gap(run: re.Match[str]) -> str:
        before, after = text[run.start() - 1 : run.start()], text[run.end() : run.end() + 1]
        if not before or not after or after in _CLOSES:
            return ""
        if MARKER.sub("", run[0]):
            return " "
        markers = MARKER.findall(run[0])
        is_spaced = before.isalnum() and after.isalnum() and not _IS_UNSPACED.search(before + after)
        return " " * (is_spaced and (len(markers) > 1 or parts_words(markers[0])))

    return _RUN.sub(gap, text)
