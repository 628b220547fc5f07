"""Aligning with a model of subwords, through the letters of the words that it heard.

One word can be many different tokens, by its case, its punctuation and chance. Its letters are always the same.
"""

import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from eartune.longform.alignment.frames import MOST_COST
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction

UNHEARD_COST = 3.0  # of passing over a letter that was heard: spelling is less sure than sound
LETTERS_PER_SECOND = 16  # that a numeral may stand for


class WordSpeller:
    """A `Speller`. A numeral that was heard is a run of wildcards, since the text may have it in words."""

    blank_id, delimiter_id = 0, None
    frame_seconds: Seconds = 0.01
    decoding = DecodeOptions(words=True)

    def __init__(self, characters: Iterable[str]) -> None:
        letters = sorted(set(_letters("".join(characters))))
        self._ids = {letter: number for number, letter in enumerate(letters, 1)}
        self.wildcard_id = len(letters) + 1

    def spell(self, text: str, language: str | None = None) -> list[int]:
        return [self._ids[letter] for letter in _letters(text) if letter in self._ids]

    def letter_logits(self, prediction: Prediction, offset: Seconds) -> NDArray[np.float32] | None:
        """Each word's letters at even steps over its time, with blanks between."""
        frames: list[int] = []
        ids: list[int] = []
        for word in prediction.words:
            letters = self.spell(word.word)
            start, end = (((time or 0.0) - offset) / self.frame_seconds for time in (word.start, word.end))
            if any(map(str.isdecimal, word.word)):
                letters = [self.wildcard_id] * max(
                    2, round((end - start) * self.frame_seconds * LETTERS_PER_SECOND)
                )
            for frame in np.linspace(start, end - 1, len(letters)):
                frames.append(max(round(frame), frames[-1] + 2 if frames else 0))
            ids += letters
        if not frames:
            return None
        logits = np.full((frames[-1] + 2, self.wildcard_id + 1), -MOST_COST, np.float32)
        logits[:, self.blank_id] = 0
        logits[frames, self.blank_id] = -UNHEARD_COST
        logits[frames, ids] = 0
        return logits


def _letters(text: str) -> Iterable[str]:
    """Without case and accents, in which a text and a model often differ."""
    return filter(str.isalpha, unicodedata.normalize("NFKD", text.casefold()))
