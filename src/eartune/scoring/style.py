"""How a text is written, apart from its words: its punctuation and its capitals."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from eartune.results.scores import Style
from eartune.scoring.markers import MARKER, has_markers
from eartune.scoring.scripts import UNSPACED, Translation

Aspect: TypeAlias = Literal["case", "punctuation"]

STRAY_SHARE = 0.1  # of the rows; a few full stops or names do not give a corpus a style
# Unicode counts these as punctuation, but they are spoken, come in pairs, or belong to a word.
_NOT_SENTENCE_MARKS = "\"'#%&*/@\\§¶·٪‰′″＂＇＃％＆＊／＠・׳״՛՜՞་"
# On one letter for each character's kind: see `_kind`.
_WORD = re.compile(r"uc*|[Wwd](?:[Wwdc]+|'(?=[Wwd])|(?<=d)\.(?=d))*")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")


class Written(NamedTuple):
    words: list[str]  # each character is one, in a script without spaces
    gaps: list[str]  # what stands before each word, and after the last; markers too


def split_words(text: str) -> Written:
    spans = [found.span() for found in _WORD.finditer(_kinds(text))]
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return Written(
        [text[start:end] for start, end in spans],
        [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)],
    )


def _kinds(text: str) -> str:
    if has_markers(text):
        text = MARKER.sub(lambda marker: " " * len(marker[0]), text)
    return text.translate(_KINDS)


def _kind(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] == "M" or category == "Cf":
        return "c"  # combining, or a joiner
    if category[0] in "LN":
        letter = "u" if _IS_UNSPACED.match(character) else "w" if character == character.lower() else "W"
        return "d" if category == "Nd" else letter
    if character in "'’׳״՛՜՞":
        return "'"
    return "." if character in ".,:٫٬" else "!" if is_sentence_mark(character) else " "


_KINDS = Translation(_kind)


def is_sentence_mark(character: str) -> bool:
    return unicodedata.category(character) == "Po" and character not in _NOT_SENTENCE_MARKS


def count_marks(gaps: Iterable[str]) -> int:
    return sum(is_sentence_mark(character) for gap in gaps for character in gap)


def style_of(texts: Iterable[str]) -> Style:
    words = marks = capitalised = 0
    for kinds in map(_kinds, texts):
        found = _WORD.findall(kinds)
        words += len(found)
        marks += kinds.count("!") + kinds.count(".") - "".join(found).count(".")
        capitalised += sum("W" in word for word in found)
    return Style(marks / max(words, 1), capitalised / max(words, 1))


def lacking(texts: Sequence[str]) -> frozenset[Aspect]:
    """Text lacks case where it is all in capitals, or has none."""
    spoken = [written for text in texts if (written := split_words(MARKER.sub(" ", text))).words]
    having: dict[Aspect, int] = {
        "case": sum(_is_mixed(written.words) for written in spoken),
        "punctuation": sum(count_marks(written.gaps) > 0 for written in spoken),
    }
    return frozenset(aspect for aspect, rows in having.items() if rows <= STRAY_SHARE * len(spoken))


def _is_mixed(words: list[str]) -> bool:
    # Some corpora write the pronoun as the only capital.
    letters = "".join(word for word in words if not re.match(r"I\b", word))
    return letters != letters.lower() and letters != letters.upper()
