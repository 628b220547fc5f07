"""A transcript as words to align, each still pointing at its place in the user's text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from eartune.errors import ModelError
from eartune.longform.joining import is_unspaced
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction

_SPOKEN_SIGNS = "%&@§‰"
_MOST_UNKNOWN = 0.3  # of a text's letters


class Speller(Protocol):
    """What alignment needs of a model."""

    @property
    def decoding(self) -> DecodeOptions:
        """What `letter_logits` needs in a prediction."""

    @property
    def blank_id(self) -> int: ...

    @property
    def delimiter_id(self) -> int | None: ...

    @property
    def wildcard_id(self) -> int | None:
        """Stands for speech whose letters are not known."""

    @property
    def frame_seconds(self) -> Seconds: ...

    def spell(self, text: str, language: str | None = None) -> list[int]: ...

    def letter_logits(self, prediction: Prediction, offset: Seconds) -> NDArray[np.float32] | None:
        """(frames, ids) of a piece of the recording that begins at `offset`, as CTC would give them."""


@runtime_checkable
class Aligns(Protocol):
    def speller(self, language: str | None) -> Speller: ...


class Token(NamedTuple):
    start: int  # in the text
    end: int
    letters: str  # one character for each id; empty for what the model cannot spell, such as a numeral

    @property
    def allowance(self) -> int:
        """How many letters the model may hear for it that the spelling does not foretell: 87 is eleven."""
        return 0 if self.letters else 6 + 9 * (self.end - self.start)


def tokens_of(text: str, speller: Speller, language: str | None) -> list[Token]:
    silent = (speller.blank_id, speller.delimiter_id)

    def spell(word: str) -> str:
        return "".join(chr(number) for number in speller.spell(word, language) if number not in silent)

    @cache
    def nearest(character: str) -> str:
        """An accented letter that the vocabulary lacks sounds most like its base."""
        if not character.isalnum() or spell(character):
            return character
        return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", character.casefold()))) or character

    @cache
    def is_unknown(character: str) -> bool:
        is_said = unicodedata.category(character)[0] in "LN" or character in _SPOKEN_SIGNS
        return (is_said or unicodedata.category(character) in ("Sc", "Sm")) and not spell(nearest(character))

    @cache
    def letters(word: str) -> str:
        word = unicodedata.normalize("NFC", word)
        return "" if any(map(is_unknown, word)) else spell("".join(map(nearest, word)))

    counts = Counter(filter(str.isalpha, unicodedata.normalize("NFC", text)))
    unknown = Counter({letter: count for letter, count in counts.items() if is_unknown(letter)})
    if unknown.total() > _MOST_UNKNOWN * counts.total():
        commonest = [letter for letter, _ in unknown.most_common(5)]
        script = unicodedata.name(commonest[0], "another").split()[0].title()
        raise ModelError(
            f"The text is in {script} script, and {unknown.total() / counts.total():.0%} of its letters, such "
            f"as {' '.join(commonest)}, are not in the aligning model's vocabulary. Name a CTC model for its "
            "language with --model, or give subtitles, which need no model."
        )
    spans: list[tuple[int, int]] = []
    for start, end in _words(text):
        # Marks that stand alone are not said. They stay with the word that they open or close.
        if spans and (
            not _is_said(text[slice(*spans[-1])])
            or (not _is_said(text[start:end]) and "\n" not in text[spans[-1][1] : start])
        ):
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
    return [Token(start, end, letters(text[start:end])) for start, end in spans]


def text_of(text: str, tokens: Sequence[Token]) -> str:
    """The user's own text from the first token to the last, on one line."""
    return " ".join(text[tokens[0].start : tokens[-1].end].split())


def count_words(text: str) -> int:
    return sum(1 for _ in _words(text))


def _words(text: str) -> Iterator[tuple[int, int]]:
    """In a script without spaces, a row may end after any letter."""
    for word in re.finditer(r"\S+", text):
        start = word.start()
        if not word[0].isascii():
            for at in range(start + 1, word.end()):
                if text[at].isalpha() and is_unspaced(text[at]):
                    yield start, at
                    start = at
        yield start, word.end()


def _is_said(word: str) -> bool:
    return any(each.isalnum() or each in _SPOKEN_SIGNS or unicodedata.category(each) == "Sc" for each in word)
