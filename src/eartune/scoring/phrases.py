"""Finding the entries of a list in a text, as whole words."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

Phrase: TypeAlias = tuple[str, ...]


class Phrases:
    def __init__(self, values: Mapping[Phrase, str]) -> None:
        self._values = {phrase: value for phrase, value in values.items() if phrase}
        self._lengths: dict[str, list[int]] = {}  # by first word, the longest first
        for first, length in sorted({(phrase[0], len(phrase)) for phrase in self._values}, reverse=True):
            self._lengths.setdefault(first, []).append(length)

    def every(self, words: Phrase) -> Iterator[tuple[int, int, str]]:
        """The start, end and value of each, also where it lies within another."""
        for start, word in enumerate(words):
            for length in self._lengths.get(word, ()):
                if len(phrase := words[start : start + length]) == length and phrase in self._values:
                    yield start, start + length, self._values[phrase]

    def longest(self, words: Phrase) -> Iterator[tuple[int, int, str]]:
        """From the left, without overlap."""
        taken = 0
        for start, end, value in self.every(words):
            if start >= taken:
                taken = end
                yield start, end, value
