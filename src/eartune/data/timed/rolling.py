"""Automatic and live captions keep a line on screen while the next is spoken. This gives each line once."""

from dataclasses import replace
from itertools import pairwise

from eartune.data.timed.cue import Cue
from eartune.options import Seconds

_FLASH: Seconds = 0.05  # a cue this short only moves a line up
_LONGEST_GAP: Seconds = 0.5  # after more, the screen was cleared
_MOST_LINES = 8  # on screen at once
_LEAST_SHARE = 1 / 3  # of the cues carry text over, in a file that rolls. People repeat themselves less
_LEAST_SIGNS = 3  # of the kinds that ordinary subtitles show now and then


def unrolled(cues: list[Cue]) -> tuple[list[Cue], int]:
    """Each line at its first time, and the number of repeats that are left out."""
    pairs = list(pairwise(cues))
    scrolls = sum(_scrolls(before, cue) for before, cue in pairs)
    growths = sum(_added_words(before, cue) is not None for before, cue in pairs)
    if not (scrolls or growths >= _LEAST_SIGNS) or scrolls + growths < _LEAST_SHARE * len(pairs):
        return _one_at_a_time(cues), 0
    fresh, repeats = cues[:1], 0
    for before, cue in pairs:
        if growths >= _LEAST_SIGNS and (words := _added_words(before, cue)):
            fresh[-1] = replace(fresh[-1], end=cue.end, text=fresh[-1].text + words)
            repeats += 1
            continue
        carried = _carried_lines(before, cue)
        repeats += carried
        if lines := cue.text.split("\n")[carried:]:
            fresh.append(replace(cue, text="\n".join(lines)))
    return _one_at_a_time(fresh), repeats


def _carried_lines(before: Cue, cue: Cue) -> int:
    shown, lines = before.text.split("\n"), cue.text.split("\n")
    if len(lines) > _MOST_LINES or (len(lines) == 1 and cue.start - before.end > _LONGEST_GAP):
        return 0
    # A line that is said twice shows twice, so a cue is taken to bring a new line wherever it can.
    counts = [*range(len(lines) - 1, 0, -1), len(lines)]
    counts.sort(key=lambda count: not (count == len(lines) and cue.end - cue.start <= _FLASH))
    return next((count for count in counts if shown[-count:] == lines[:count]), 0)


def _scrolls(before: Cue, cue: Cue) -> bool:
    carried = _carried_lines(before, cue)
    return carried > 0 and (carried <= cue.text.count("\n") or cue.end - cue.start <= _FLASH)


def _added_words(before: Cue, cue: Cue) -> str | None:
    """What a cue adds to the last line of the one before, as live captions do word by word."""
    if cue.start - before.end <= _LONGEST_GAP and cue.text.startswith(before.text + " "):
        return cue.text[len(before.text) :]
    return None


def _one_at_a_time(cues: list[Cue]) -> list[Cue]:
    """Where most cues outlast the start of the next, their ends say when they fade, and not when speech ends."""
    lingers = [cue.start < after.start < cue.end - _LONGEST_GAP for cue, after in pairwise(cues)]
    if sum(lingers) < max(_LEAST_SIGNS, len(cues) / 2):
        return cues
    ended = [
        replace(cue, end=after.start) if cue.start < after.start < cue.end else cue
        for cue, after in pairwise(cues)
    ]
    return [*ended, cues[-1]]
