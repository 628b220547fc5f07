"""From listed n-grams, in any order and with any gaps, to a model's prefix tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eartune.decoding.ngrams.model import ROOT, Nodes


class Listed(NamedTuple):
    """The n-grams of one order."""

    words: NDArray[np.int32]  # (n-grams, order)
    score: NDArray[np.float32]
    backoff: NDArray[np.float32]


def tree_of(orders: Sequence[Listed], spelling: NDArray[np.int32]) -> Nodes:
    """`spelling` numbers each listed word anew. Every word has a unigram, and of repeated n-grams the first counts."""
    nodes = _linked(_levels(orders, len(spelling)), len(spelling))
    if np.array_equal(spelling, np.arange(len(spelling))):
        return nodes
    return _linked(_merged(nodes, spelling), int(spelling.max()) + 1)


class _Level(NamedTuple):
    keys: NDArray[np.int64]  # context * size of the vocabulary + word, sorted
    score: NDArray[np.float32]  # NaN for a context that is not listed itself
    backoff: NDArray[np.float32]


def _levels(orders: Sequence[Listed], size: int) -> list[_Level]:
    levels: list[_Level] = []
    reached = [np.full(len(each.words), ROOT, np.int64) for each in orders]  # the node of the words so far
    begins = 0
    for depth, listed in enumerate(orders):
        for longer in range(depth, len(orders)):
            reached[longer] = reached[longer] * size + orders[longer].words[:, depth]
        # Pruning can remove an n-gram that a longer one begins with.
        keys = np.sort(np.concatenate(reached[depth:]))
        keys = keys[np.diff(keys, prepend=keys[:1] - 1) > 0]
        reached[depth:] = [np.searchsorted(keys, each) + begins for each in reached[depth:]]
        level = _Level(keys, np.full(len(keys), np.nan, np.float32), np.zeros(len(keys), np.float32))
        places, firsts = np.unique(reached[depth] - begins, return_index=True)
        level.score[places] = listed.score[firsts]
        if depth < len(orders) - 1:
            level.backoff[places] = listed.backoff[firsts]
        levels.append(level)
        begins += len(keys)
    return levels


def _linked(levels: list[_Level], size: int) -> Nodes:
    """Find each n-gram's suffix, and score those that were not listed by backing off to it."""
    keys, score, backoff = map(np.concatenate, zip(*levels, strict=True))
    context, word = (each.astype(np.int32) for each in np.divmod(keys, size))
    suffix = np.full(len(keys), ROOT, np.int32)
    edges = np.cumsum([len(level.keys) for level in levels])
    for nodes in map(np.arange, edges, edges[1:]):
        tried, backed_off = context[nodes], np.zeros(len(nodes), np.float32)
        while len(nodes):  # it ends at the root, which every word continues
            backed_off += backoff[tried]
            tried = suffix[tried]
            wanted = tried.astype(np.int64) * size + word[nodes]
            places = np.searchsorted(keys, wanted)
            found = keys[places] == wanted
            suffix[nodes[found]] = places[found]
            unlisted = found & np.isnan(score[nodes])
            score[nodes[unlisted]] = backed_off[unlisted] + score[places[unlisted]]
            nodes, tried, backed_off = nodes[~found], tried[~found], backed_off[~found]
    return Nodes(context, word, suffix, score, backoff)


def _merged(nodes: Nodes, spelling: NDArray[np.int32]) -> list[_Level]:
    """Where `The` and `the` become one word, their probabilities add up, and the likelier says what follows."""
    levels: list[_Level] = []
    size, begins = int(spelling.max()) + 1, 0
    becomes = np.full(len(nodes.word) + 1, ROOT, np.int64)  # the last is the root's
    old = np.arange(len(spelling))
    while len(old):
        keys = becomes[nodes.context[old]] * size + spelling[nodes.word[old]]
        in_order = np.lexsort((-nodes.score[old], keys))
        keys, old = keys[in_order], old[in_order]
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        score, likeliest = np.logaddexp.reduceat(nodes.score[old], firsts), old[firsts]
        levels.append(_Level(keys[firsts], np.minimum(score, 0), nodes.backoff[likeliest]))
        becomes[likeliest] = begins + np.arange(len(firsts))
        begins += len(firsts)
        goes_on = np.zeros(len(becomes), bool)
        goes_on[likeliest] = True
        old = np.flatnonzero(goes_on[nodes.context])
    return levels
