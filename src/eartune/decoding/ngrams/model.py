"""A back-off n-gram model, as a prefix tree in a few flat arrays."""

import math
from bisect import bisect_left
from collections.abc import Iterable, KeysView, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eartune.errors import DataError

MARKS = ("<unk>", "<s>", "</s>")  # the first three words of every vocabulary
UNKNOWN, START, END = range(len(MARKS))
ROOT = -1  # the empty n-gram

State: TypeAlias = int  # the node of the longest n-gram that ends the words so far


class Nodes(NamedTuple):
    """One entry for each n-gram, sorted by `context` and then by `word`. So a word's unigram has its number."""

    context: NDArray[np.int32]  # the node of all its words but the last
    word: NDArray[np.int32]
    suffix: NDArray[np.int32]  # the node of the longest shorter n-gram that it ends with
    score: NDArray[np.float32]  # ln p(word | context)
    backoff: NDArray[np.float32]  # ln of the weight that, as a context, it leaves to its suffix


class NgramModel:
    """It never changes, so threads may share it."""

    def __init__(self, vocabulary: Sequence[str], nodes: Nodes, order: int) -> None:
        self.order = order
        self._numbers = {word: number for number, word in enumerate(vocabulary) if number >= len(MARKS)}
        contexts = int(nodes.context[-1]) + 1  # no later node is continued
        first_child = np.searchsorted(nodes.context, np.arange(contexts + 1, dtype=np.int32))
        # One element of a memoryview is read several times faster than one of an array.
        self._first_child = first_child.astype(np.int32).data
        self._word, self._suffix = nodes.word.data, nodes.suffix.data
        self._score, self._backoff = nodes.score.data, nodes.backoff.data
        self._contexts = contexts
        self.start: State = START

    @property
    def words(self) -> KeysView[str]:
        """The vocabulary, without `MARKS`."""
        return self._numbers.keys()

    def __contains__(self, word: object) -> bool:
        return word in self._numbers

    def score(self, state: State, word: str) -> tuple[float, State]:
        """ln p of the word, or of <unk> for an unknown one, and the state after it."""
        return self._step(state, self._numbers.get(word, UNKNOWN))

    def end(self, state: State) -> float:
        """ln p that the sentence ends here."""
        return self._step(state, END)[0]

    def unigram(self, word: str) -> float:
        """ln p of the word, or of <unk>, with no context."""
        return self.score(ROOT, word)[0]

    def holds(self, words: Iterable[str]) -> bool:
        """Whether exactly this n-gram is listed."""
        state: State | None = ROOT
        for word in words:
            if state is None or word not in self:
                return False
            state = self._child(state, self._numbers[word])
        return state is not None

    def perplexity(self, sentences: Iterable[Sequence[str]]) -> float:
        """Over all words, unknown ones too, and each sentence's end: as kenlm counts it."""
        total, count = 0.0, 0
        for sentence in sentences:
            state = self.start
            for word in sentence:
                score, state = self.score(state, word)
                total += score
            total += self.end(state)
            count += len(sentence) + 1
        if not count:
            raise DataError("Perplexity needs at least one sentence.")
        return math.exp(-total / count)

    def _step(self, state: State, word: int) -> tuple[float, State]:
        backed_off = 0.0
        while (node := self._child(state, word)) is None:
            backed_off += self._backoff[state]
            state = self._suffix[state]
        return backed_off + self._score[node], node

    def _child(self, state: State, word: int) -> State | None:
        if state == ROOT:
            return word
        if state >= self._contexts:
            return None
        last = self._first_child[state + 1]
        node = bisect_left(self._word, word, self._first_child[state], last)
        return node if node < last and self._word[node] == word else None
