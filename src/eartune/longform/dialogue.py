"""What was heard on each channel, as one conversation in order of time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from eartune.longform.joining import Part
from eartune.options import Seconds

TURN_PAUSE: Seconds = 1.0  # ends a piece of one side, so that turns keep their order even without word times
_BREATH: Seconds = 0.3  # the shortest pause at which the other side may come between


def dialogue_of(sides: Mapping[int | None, Sequence[Part]]) -> list[Part]:
    """A part is divided only where another side began to speak. People who talk at once keep whole phrases."""
    parts = [
        replace(part, channel=channel)
        for channel, side in sides.items()
        for part in side
        if part.prediction.text.strip()
    ]
    phrases = sorted(
        (start, number, first, end)
        for number, part in enumerate(parts)
        for start, first, end in _phrases(part)
    )
    runs = (list(run) for _, run in groupby(phrases, key=lambda phrase: phrase[1]))
    divided = (_between(parts[run[0][1]], run[0][2], run[-1][3]) for run in runs)
    return sorted(divided, key=lambda part: part.start)


def _phrases(part: Part) -> Iterator[tuple[Seconds, int, int]]:
    """When each starts, its first word, and the word after its last."""
    words = part.prediction.words
    breaks = [
        at
        for at, (before, after) in enumerate(pairwise(words), 1)
        if (after.start or 0.0) - (before.end or 0.0) >= _BREATH
    ]
    for first, end in pairwise([0, *breaks, len(words)]):
        yield (words[first].start or 0.0) if first else part.start, first, end


def _between(part: Part, first: int, end: int) -> Part:
    text, words = part.prediction.text, part.prediction.words
    if (first, end) == (0, len(words)):
        return part
    places, position = [], 0
    for word in words:
        places.append(max(text.find(word.word, position), position))
        position = places[-1] + len(word.word)
    places = [0, *places[1:], len(text)]
    own = replace(part.prediction, text=text[places[first] : places[end]].strip(), words=words[first:end])
    return replace(
        part,
        start=(words[first].start or 0.0) if first else part.start,
        end=(words[end - 1].end or 0.0) if end < len(words) else part.end,
        prediction=own,
    )
