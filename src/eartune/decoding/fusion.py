"""A word n-gram model's say in a search whose steps are letters or subwords: shallow fusion."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from eartune.decoding.folding import folded, is_unspaced
from eartune.decoding.ngrams.model import NgramModel, State

LEAST_LIKELY = -20.0  # or an ARPA file without <unk> would forbid every word that it lacks
# Digits or commands: so few words, and so seldom a new one, that the n-gram model can be trusted far more.
CLOSED_WORDS, CLOSED_NEW_WORDS = 200, 0.01
CLOSED_WEIGHT, CLOSED_WORD_BONUS = 2.0, 6.0


def words_in(text: str, by_character: bool = True) -> list[str]:
    """As the n-gram model holds them. In a script without spaces, each character is a word."""
    return [bare for word in folded(text, characters_apart=by_character).split() if (bare := word.strip("'"))]


class Context(NamedTuple):
    words: State
    begun: str = ""  # the letters of an unfinished word
    paid: float = 0.0  # for them, in advance


@dataclass(frozen=True, eq=False)
class Fusion:
    name: str
    model: NgramModel
    by_character: bool
    # For each beginning of a word, the log-probability of the likeliest word that it may become.
    beginnings: dict[str, float] = field(repr=False)
    unknown_letter: float  # the score of each letter in a word that the model lacks, beside that of <unk>
    weight: float = 0.8
    word_bonus: float = 1.5
    tuned_on: frozenset[object] = field(default=frozenset(), repr=False)  # the rows that chose those two

    @classmethod
    def of(cls, name: str, model: NgramModel, new_words: float = 0.05) -> Self:
        """`new_words` is the share of words that are expected to be new to the model.

        Ten digits are a closed vocabulary, and a few hundred sentences are not. Were a new word of five letters
        charged only the logarithm of that share, any misspelling would be as cheap as a known word.
        """
        unknown_letter = min(-0.5, max(-3.0, math.log(new_words) / 2.2))
        beginnings = {"": max(model.unigram("<unk>"), LEAST_LIKELY)}
        for score, word in sorted(((model.unigram(word), word) for word in model.words), reverse=True):
            while word not in beginnings:
                beginnings[word], word = score, word[:-1]
        by_character = not any(len(words_in(word)) > 1 for word in model.words if is_unspaced(word))
        fusion = cls(name, model, by_character, beginnings, unknown_letter)
        is_closed = len(model.words) <= CLOSED_WORDS and new_words < CLOSED_NEW_WORDS
        return replace(fusion, weight=CLOSED_WEIGHT, word_bonus=CLOSED_WORD_BONUS) if is_closed else fusion

    def __str__(self) -> str:
        return f"{self.name} (weight {self.weight:g}, word bonus {self.word_bonus:g})"

    @property
    def start(self) -> Context:
        return Context(self.model.start)

    def holds(self, sentence: list[str]) -> bool:
        """Whether the model's text seems to have had it: all its longest n-grams are listed."""
        order = self.model.order
        starts = range(max(1, len(sentence) - order + 1))
        return order > 2 and all(self.model.holds(sentence[first : first + order]) for first in starts)

    def folded(self, piece: str) -> str:
        return folded(piece, characters_apart=self.by_character)

    def after(self, context: Context, piece: str, is_listed: bool = False) -> tuple[Context, float]:
        """With what the `folded` piece adds to a text's score. The spelling of a hotword, `is_listed`, is free."""
        state, gain = context.words, -context.paid
        letter = 0.0 if is_listed else self.unknown_letter
        *ended, begun = (context.begun + piece).split(" ")
        for each in ended:
            if word := each.strip("'"):
                score, state = self.model.score(state, word)
                spelling = 0.0 if word in self.model else letter * len(word)
                gain += self.weight * (max(score, LEAST_LIKELY) + spelling) + self.word_bonus
        paid = 0.0
        if begun:
            # Or a search would put off the end of a word, and would follow letters that lead to none.
            unknown = self.beginnings[""] + letter * len(begun)
            paid = self.weight * max(self.beginnings.get(begun, unknown), unknown) + self.word_bonus
        return Context(state, begun, paid), gain + paid

    def at_end(self, context: Context, is_listed: bool = False) -> float:
        context, gain = self.after(context, " ", is_listed)
        return gain + self.weight * max(self.model.end(context.words), LEAST_LIKELY)
