"""Rows from subtitles: neighbouring cues are merged, and cut apart where sentences end or the speaker pauses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

from eartune.data.timed import Cue
from eartune.longform.grouping import closure, group
from eartune.longform.joining import join_texts
from eartune.longform.sides import Sides
from eartune.longform.utterances import LONGEST_PAUSE, LONGEST_ROW, Utterance
from eartune.options import Seconds

_OVERRUN: Seconds = 2.0  # a last cue often stays on screen after the sound has ended
_OVERLAP: Seconds = 0.1  # less is rounding
_MOST_LETTERS_A_SECOND = 40  # twice as fast as fast speech
_CROSSED = "the cue lies inside another, or has another inside it"


def rows_from_cues(cues: Sequence[Cue], seconds: Seconds, max_seconds: Seconds) -> list[Utterance]:
    """In order of time. Cues on different channels are not merged."""
    rows = (
        replace(row, channel=channel)
        for channel in dict.fromkeys(cue.channel for cue in cues)
        for row in _of_one_channel([cue for cue in cues if cue.channel == channel], seconds, max_seconds)
    )
    return sorted(rows, key=lambda row: row.start or 0)


def _of_one_channel(cues: Sequence[Cue], seconds: Seconds, max_seconds: Seconds) -> list[Utterance]:
    rows: list[Utterance] = []
    in_order = sorted(cues, key=lambda cue: cue.start)
    for doubt, run in groupby(in_order, key=lambda cue: _doubt(cue, seconds)):
        if doubt:
            rows += [Utterance(cue.text, cue.start, cue.end, doubt=doubt, speaker=cue.speaker) for cue in run]
        else:
            rows += _merged(list(run), seconds, max_seconds)
    return rows


def on_their_sides(cues: Sequence[Cue], sides: Sides) -> Iterator[Cue]:
    """Each that names no channel gets the one that speaks then. Where both do, its speaker's other cues decide."""
    usual: dict[str | None, Any] = defaultdict(float)
    for cue in cues:
        usual[cue.speaker] += sides.loudness(cue.start, cue.end) * (cue.speaker is not None)
    for cue in cues:
        loudest = int((sides.loudness(cue.start, cue.end) * (1 + usual[cue.speaker])).argmax())
        yield replace(cue, channel=loudest) if cue.channel is None else cue


def _doubt(cue: Cue, seconds: Seconds) -> str:
    if cue.end <= cue.start:
        return "the cue does not end after it starts"
    if cue.start >= seconds or cue.end > seconds + _OVERRUN:
        return "the cue runs past the end of the recording"
    if min(cue.end, seconds) - cue.start > LONGEST_ROW:
        return "the cue is too long for one row; align the plain text instead"
    return ""


def _crossed(ends: Sequence[Seconds]) -> set[int]:
    """Rows that end before an earlier one does, and that one: no cut gives each its own speech alone."""
    found, latest = set(), 0
    for number, end in enumerate(ends):
        if end < ends[latest] - _OVERLAP:
            found |= {latest, number}
        elif end > ends[latest]:
            latest = number
    return found


def _merged(cues: list[Cue], seconds: Seconds, max_seconds: Seconds) -> Iterator[Utterance]:
    pauses = [*(after.start - before.end for before, after in pairwise(cues)), LONGEST_PAUSE]

    def cost(first: int, end: int) -> float | None:
        length = max(cue.end for cue in cues[first:end]) - cues[first].start
        is_one_voice = cues[first].speaker == cues[end - 1].speaker
        if length > max_seconds or not is_one_voice or (end - first > 1 and pauses[first] > LONGEST_PAUSE):
            return None
        pause = pauses[end - 1]
        price = 10 if pause < -_OVERLAP else 2 - closure(cues[end - 1].text) / 2 - min(pause, 0.5)
        return price + (1 - length / max_seconds) ** 2

    runs = group(len(cues), cost)
    ends = [max(cue.end for cue in cues[first:end]) for first, end in runs]
    crossed = _crossed(ends)
    for number, (first, end) in enumerate(runs):
        text, speaker = join_texts(cue.text for cue in cues[first:end]), cues[first].speaker
        if number in crossed:
            yield Utterance(
                text, cues[first].start, min(ends[number], seconds), doubt=_CROSSED, speaker=speaker
            )
            continue
        # Rolling captions stay on screen while the next is spoken, so a start is the surer time.
        due = cues[end].start if end < len(cues) and cues[end].speaker == speaker else seconds
        start, finish = cues[first].start, min(ends[number], due)
        is_rushed = sum(map(str.isalnum, text)) > _MOST_LETTERS_A_SECOND * (finish - start)
        doubt = "more text than can be said in the time" if is_rushed else ""
        yield Utterance(text, start, finish, doubt=doubt, speaker=speaker)
