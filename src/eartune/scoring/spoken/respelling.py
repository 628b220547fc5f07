"""Writing a reference and a hypothesis alike wherever they sound alike.

No one spelling of each text would do: 716 has many readings, and only the other text shows which was said. So each
stretch in which they differ is searched for the readings, and the joins of words, that leave the fewest errors.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

from eartune.scoring.align import edits
from eartune.scoring.phrases import Phrase
from eartune.scoring.spoken.lattice import Node
from eartune.scoring.spoken.readings import has_digit, readable_words, readings_in

Place: TypeAlias = int | tuple[Node, int]  # before a word; or inside a reading, with the place of its end
Step: TypeAlias = tuple[str, bool, Place]  # as an `Arc`
State: TypeAlias = tuple[Place, Place]

# Equal words between two errors, which may be equal by chance: the `and` of `a hundred and two`.
JOINING_GAP = 2
# States kept for each number of errors, so that the time grows with a stretch and not with its square.
BEAM = 12


def respelt(
    reference: list[str], hypothesis: list[str], codes: tuple[str, ...]
) -> tuple[list[str], list[str]]:
    """`codes` are the languages to read numerals in. The lists themselves come back if nothing is gained."""
    written, heard = reference, hypothesis
    for start, end, heard_start, heard_end, errors in reversed(_stretches(reference, hypothesis)):
        ours, theirs = reference[start:end], hypothesis[heard_start:heard_end]
        if _has_readings(ours, theirs, codes):  # which the words on either side may belong to
            start, end, heard_start, heard_end = (
                max(start - 1, 0),
                end + 1,
                max(heard_start - 1, 0),
                heard_end + 1,
            )
        elif errors < 2 or not (_joins(ours, theirs) or _joins(theirs, ours)):
            continue
        if found := _search(
            tuple(reference[start:end]), tuple(hypothesis[heard_start:heard_end]), codes, errors
        ):
            if written is reference:
                written, heard = list(reference), list(hypothesis)
            written[start:end], heard[heard_start:heard_end] = found
    return written, heard


def _stretches(reference: list[str], hypothesis: list[str]) -> list[list[int]]:
    """Where each begins and ends in the one and in the other, and its errors."""
    found: list[list[int]] = []
    for kind, place, heard_place in edits(reference, hypothesis):
        if not found or place - found[-1][1] > JOINING_GAP:
            found.append([place, place, heard_place, heard_place, 0])
        last = found[-1]
        last[1], last[3], last[4] = place + (kind != "insert"), heard_place + (kind != "delete"), last[4] + 1
    return found


def _has_readings(ours: list[str], theirs: list[str], codes: tuple[str, ...]) -> bool:
    words = ours + theirs
    if has_digit(joined := "".join(words)):
        return len(words) > 2 or not joined.isdecimal()
    return any(not readable_words(code).isdisjoint(words) for code in codes)


def _joins(words: list[str], others: list[str]) -> bool:
    """Whether one of `words` begins as one of `others` and runs on as the next."""
    joined, spaced = "".join(others), " ".join(others)
    return any(
        word.startswith(other)
        and word != other
        and "".join(others[place : place + len(word)]).startswith(word)
        for word in words
        if len(word) > 1
        and word in joined
        and (word not in spaced or joined.count(word) > spaced.count(word))
        for place, other in enumerate(others)
    )


class _Side(dict[Place, list[Step]]):
    """The steps that lead on from each place in a stretch."""

    def __init__(self, words: Sequence[str], codes: tuple[str, ...]) -> None:
        super().__init__({place: [(word, False, place + 1)] for place, word in enumerate(words)})
        self[len(words)] = []
        for code in codes:
            for start, node, end in readings_in(words, code):
                self[start] += self[node, end]

    def __missing__(self, place: tuple[Node, int]) -> list[Step]:
        node, end = place
        steps: list[Step] = [(word, is_read, end) for word, is_read, then in node.arcs if then.may_end]
        steps += [(word, is_read, (then, end)) for word, is_read, then in node.arcs if then.arcs]
        self[place] = steps
        return steps


@lru_cache(1 << 12)
def _search(
    reference: Phrase, hypothesis: Phrase, codes: tuple[str, ...], errors: int
) -> tuple[Phrase, Phrase] | None:
    """The two in the spellings that differ least, if that is by fewer than `errors`. Breadth first, by errors."""
    ours, theirs = _Side(reference, codes), _Side(hypothesis, codes)
    goal: State = (len(reference), len(hypothesis))
    came: dict[State, tuple[State, Phrase, Phrase]] = {(0, 0): ((0, 0), (), ())}
    front: list[State] = [(0, 0)]
    for spent in range(1, errors + 1):
        for state in front:  # which grows
            for reached, words in _agreements(ours, theirs, state):
                if reached not in came:
                    came[reached] = (state, words, words)
                    front.append(reached)
            if goal in came:
                return _path(came, goal)
        if spent == errors:
            break
        furthest, front = sorted(front, key=_progress, reverse=True)[:BEAM], []
        for state in furthest:
            heard_edits = _edits(theirs, state[1])
            for place, written in _edits(ours, state[0]):
                for heard_place, heard in heard_edits:
                    if written != heard and (place, heard_place) not in came:
                        came[place, heard_place] = (state, written, heard)
                        front.append((place, heard_place))
            if goal in came:
                return _path(came, goal)
    return None


def _agreements(ours: _Side, theirs: _Side, state: State) -> Iterator[tuple[State, Phrase]]:
    """The states up to which both have the same letters, however they are spaced, with the reference's words.

    Two numerals never agree by their readings, or 100 1 would pass for 101.
    """
    # The letters by which one side is ahead, whether they were read from digits, and whether that side is ours.
    open_: list[tuple[str, bool, bool, Place, Place, Phrase]] = [
        (word, is_read, True, place, state[1], (word,)) for word, is_read, place in ours[state[0]]
    ]
    seen = set()
    while open_:
        ahead, was_read, is_ours, place, heard_place, words = open_.pop()
        for word, is_read, then in theirs[heard_place] if is_ours else ours[place]:
            if word[0] != ahead[0] or (was_read and is_read):
                continue
            reached, said = ((place, then), words) if is_ours else ((then, heard_place), (*words, word))
            if word == ahead:
                yield reached, said
                continue
            if ahead.startswith(word):
                rest = (ahead[len(word) :], was_read, is_ours, *reached)
            elif word.startswith(ahead):
                rest = (word[len(ahead) :], is_read, not is_ours, *reached)
            else:
                continue
            if rest not in seen:
                seen.add(rest)
                open_.append((*rest, said))


def _edits(side: _Side, place: Place) -> list[tuple[Place, Phrase]]:
    """Passing one word, or staying."""
    return [*((then, (word,)) for word, _, then in side[place]), (place, ())]


def _progress(state: State) -> int:
    place, other = state
    return (2 * place if isinstance(place, int) else 2 * place[1] - 1) + (
        2 * other if isinstance(other, int) else 2 * other[1] - 1
    )


def _path(came: dict[State, tuple[State, Phrase, Phrase]], state: State) -> tuple[Phrase, Phrase]:
    written: list[str] = []
    heard: list[str] = []
    while state != (0, 0):
        state, ours, theirs = came[state]
        written += reversed(ours)
        heard += reversed(theirs)
    return tuple(reversed(written)), tuple(reversed(heard))
