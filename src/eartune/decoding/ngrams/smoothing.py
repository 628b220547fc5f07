"""Interpolated modified Kneser-Ney smoothing (Chen and Goodman 1998), with the conventions of kenlm's lmplz."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from eartune.decoding.ngrams.model import END, MARKS, ROOT, START, NgramModel, Nodes
from eartune.errors import DataError

# For counts of 0, 1, 2 and more, where a text is too small or too repetitive to estimate them from.
FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)

Numbers = NDArray[np.int32]


def estimate(sentences: Iterable[Sequence[str]], order: int = 4) -> NgramModel:
    """Each sentence is a list of words. Empty ones are passed over, and nothing is pruned."""
    vocabulary, text = _numbered(sentences)
    context, word, suffix, counts, edges = _count(text, len(vocabulary), order)
    del text

    # A lower order counts the different words seen before an n-gram. Nothing comes before <s>.
    before = np.bincount(suffix[edges[1] :], minlength=edges[-2])
    np.copyto(counts[: edges[-2]], before, where=before > 0)
    counts[START] = 0
    del before

    score, backoff = np.empty(len(word), np.float32), np.ones(len(word), np.float32)
    for level in map(slice, edges, edges[1:]):
        taken = _discounts(counts[level])[np.minimum(counts[level], 3)]
        lowest = context[level.start]
        group = context[level] - lowest
        totals = np.maximum(np.bincount(group, counts[level]), 1)
        left = np.bincount(group, taken) / totals
        if lowest == ROOT:
            lower = np.full(1, 1 / (len(vocabulary) - 1), np.float32)  # every word but <s> can come next
        else:
            lower = score[suffix[level]]
            np.copyto(backoff[lowest : lowest + len(left)], left, where=left > 0)
        score[level] = (counts[level] - taken) / totals[group] + left[group] * lower
    nodes = Nodes(context, word, suffix, np.log(score, out=score), np.log(backoff, out=backoff))
    return NgramModel(vocabulary, nodes, order)


def _numbered(sentences: Iterable[Sequence[str]]) -> tuple[list[str], Numbers]:
    """The vocabulary, and the whole text as numbers with <s> and </s> around each sentence."""
    numbers: defaultdict[str, int] = defaultdict(count(len(MARKS)).__next__, zip(MARKS, count()))
    text = array("i")
    for sentence in sentences:
        if words := [numbers[word] for word in sentence if word != "<s>" and word != "</s>"]:
            text.extend((START, *words, END))
    if not text:
        raise DataError("The text holds no words, so no n-gram model can be built from it.")
    return list(numbers), np.frombuffer(text, np.int32)


def _count(text: Numbers, size: int, order: int) -> tuple[Numbers, Numbers, Numbers, Numbers, list[int]]:
    """Each n-gram's context, word, suffix and count, in the order of `Nodes`; and where each order begins."""
    roots = np.full(size, ROOT, np.int32)
    contexts, words, suffixes = [roots], [np.arange(size, dtype=np.int32)], [roots]
    counts, edges = [np.bincount(text, minlength=size).astype(np.int32)], [0, size]
    ending = text  # the node of the n-gram that ends at each place; ROOT too near a sentence's start
    for _ in range(order - 1):
        places = np.flatnonzero((ending[:-1] != ROOT) & (text[1:] != START)).astype(np.int32) + 1
        if not len(places):
            break
        keys = ending[places - 1].astype(np.int64) * size + text[places]
        by_key = keys.argsort()
        keys, places = keys[by_key], places[by_key]
        is_new = np.append(True, keys[1:] != keys[:-1])
        del keys, by_key
        firsts = np.flatnonzero(is_new)
        contexts.append(ending[places[firsts] - 1])
        words.append(text[places[firsts]])
        suffixes.append(ending[places[firsts]])
        counts.append(np.diff(firsts, append=len(places)).astype(np.int32))
        ending = np.full(len(text), ROOT, np.int32)
        ending[places] = np.cumsum(is_new, dtype=np.int32) + (edges[-1] - 1)
        edges.append(edges[-1] + len(firsts))
    return _joined(contexts), _joined(words), _joined(suffixes), _joined(counts), edges


def _joined(parts: list[Numbers]) -> Numbers:
    whole = np.concatenate(parts)
    parts.clear()  # so that only one column at a time is held twice
    return whole


def _discounts(counts: Numbers) -> NDArray[np.float64]:
    """What is taken from a count of 0, 1, 2 and more: equation 26 of Chen and Goodman."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)  # how many n-grams have each count
    if seen[1:4].all():
        times = np.arange(1, 4)
        discounts = times - (times + 1) * seen[1] / (seen[1] + 2 * seen[2]) * seen[2:5] / seen[1:4]
        if ((discounts > 0) & (discounts < times)).all():
            return np.append(0, discounts)
    return np.array(FALLBACK_DISCOUNTS)
