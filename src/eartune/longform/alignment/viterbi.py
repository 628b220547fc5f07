"""The best CTC path through a short stretch, where words may be unspoken and speech may be unwritten.

Costs are nats below each frame's best id. Forcing a wrong letter costs up to MOST_COST, so skipping text and
passing over speech are together cheaper than forcing unrelated text, and dearer than a badly heard word.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eartune.longform.alignment.frames import MOST_COST, Frames

SKIP_OPENING, SKIP_PER_LETTER = 12.0, 1.5
STRAY_OPENING, STRAY_PER_FRAME = 12.0, 1.5  # a frame that is not blank
WILD_LETTER = 2.0  # above a stray frame, so that a word is not stretched over the numeral beside it
INNER_BLANK = 0.05  # a frame, so that no letter is fetched from across a pause
_QUIET, _INNER, _STRAY = -1, -2, -3  # what the states that are no letter emit


@dataclass(frozen=True)
class _Graph:
    """Each word is a quiet state, a state for stray speech, then its letters with blanks between.

    A frame's costs are laid out as: the states, the entry to each word and to the end, and one infinity.
    """

    symbols: NDArray[np.intp]  # (states,)
    words: NDArray[np.intp]  # (states,): the word of a letter, or -1
    sources: NDArray[np.intp]  # (3, states)
    tolls: NDArray[np.float32]  # (3, states)
    exits: NDArray[np.intp]  # (3, words + 1): the states from which each word, or the end, is entered
    skipped: NDArray[np.float32]  # (words + 1,): the cost of all the letters before each


def align_stretch(
    words: Sequence[str], open_before: Sequence[bool], frames: Frames, chosen: NDArray[np.intp]
) -> list[tuple[int, int] | None]:
    """Each word's first and last among the `chosen` frames, or None if it was not said.

    `open_before` has an entry for each word and for the end: whether speech with no spelling is due there.
    """
    graph = _graph(words, open_before)
    emitted, columns = _emissions(graph.symbols, frames, chosen)
    states = len(graph.symbols)
    costs = np.full((len(chosen) + 1, states + len(words) + 2), np.inf, np.float32)
    costs[0, 0] = 0
    for frame, row in enumerate(costs):
        if frame:
            row[:states] = (costs[frame - 1][graph.sources] + graph.tolls).min(0) + emitted[frame - 1][
                columns
            ]
        leaving = row[graph.exits].min(0)
        skipping = np.minimum.accumulate(leaving - graph.skipped) + graph.skipped + SKIP_OPENING
        row[states:-1] = np.minimum(leaving, skipping)

    spans: list[tuple[int, int] | None] = [None] * len(words)
    state = states + len(words)
    for frame in range(len(chosen), 0, -1):
        if state >= states:
            state = _entered_from(graph, costs[frame], state - states)
        if (word := graph.words[state]) >= 0:
            at = int(chosen[frame - 1])
            spans[word] = (at, (spans[word] or (at, at))[1])
        sources = graph.sources[:, state]
        state = int(sources[(costs[frame - 1][sources] + graph.tolls[:, state]).argmin()])
    return spans


def _entered_from(graph: _Graph, row: NDArray[np.float32], word: int) -> int:
    exits = graph.exits[:, : word + 1]
    offers = row[exits] + (graph.skipped[word] - graph.skipped[: word + 1])
    offers[:, :word] += SKIP_OPENING
    return int(exits.flat[offers.argmin()])


def _graph(words: Sequence[str], open_before: Sequence[bool]) -> _Graph:
    states = sum(2 * len(word) + 1 for word in words) + 2
    symbols, owners = np.full(states, _INNER), np.full(states, -1)
    sources, tolls = np.full((3, states), -1), np.zeros((3, states), np.float32)
    sources[0] = np.arange(states)
    exits = np.full((3, len(words) + 1), -1)
    quiet = 0
    for index, word in enumerate([*words, ""]):
        symbols[quiet : quiet + 2] = _QUIET, _STRAY
        sources[1, quiet : quiet + 3] = states + index
        tolls[1, quiet + 1] = 0 if open_before[index] else STRAY_OPENING
        exits[:, index] = quiet, quiet + 1, quiet - 1
        first, quiet = quiet + 2, quiet + 2 * len(word) + 1
        symbols[first:quiet:2], owners[first:quiet:2] = [ord(letter) for letter in word], index
        sources[1, first + 1 : quiet] = np.arange(first, quiet - 1)
        for place in range(1, len(word)):
            if word[place] != word[place - 1]:
                sources[2, first + 2 * place] = first + 2 * place - 2
    skipped = SKIP_PER_LETTER * np.cumsum([0, *map(len, words)])
    return _Graph(symbols, owners, sources, tolls, exits, skipped.astype(np.float32))


def _emissions(
    symbols: NDArray[np.intp], frames: Frames, chosen: NDArray[np.intp]
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """(frames, distinct symbols) of costs, and each state's column."""
    ids, costs = frames.ids[chosen], frames.costs[chosen]
    distinct, columns = np.unique(symbols, return_inverse=True)
    wanted = np.where(distinct < 0, frames.blank, distinct)
    emitted = np.where(ids[:, :, None] == wanted, costs[:, :, None], np.float32(MOST_COST)).min(axis=1)
    emitted[np.ix_(ids[:, 0] == frames.wildcard, distinct >= 0)] = WILD_LETTER
    emitted[:, distinct == _INNER] += INNER_BLANK
    emitted[:, distinct == _STRAY] = STRAY_PER_FRAME * (ids[:, :1] != frames.blank)
    return emitted, columns
