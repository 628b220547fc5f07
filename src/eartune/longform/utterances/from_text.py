"""Rows from untimed text: it is aligned, broken where text and speech part ways, and cut at pauses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise

import numpy as np

from eartune.longform.alignment import align
from eartune.longform.alignment.frames import Frames
from eartune.longform.alignment.transcript import Token, text_of
from eartune.longform.grouping import closure, group
from eartune.longform.joining import join_texts
from eartune.longform.sides import Sides
from eartune.longform.utterances import LONGEST_PAUSE, LONGEST_ROW, Utterance, agreement, doubting_low_scores
from eartune.longform.utterances.unspoken import MAYBE_UNSPOKEN, UNSPOKEN, Gap
from eartune.options import Seconds

MARGIN: Seconds = 0.3  # of the pause on each side of a row
_FULL_PAUSE: Seconds = 0.5
_SLIP_LETTERS = 12  # of text that the model may miss without the row being broken there
_STRAY_LETTERS = 5  # that it may hear besides the text, for a breath or an "um"
_FEWEST_LETTERS = 12  # between two breaks; fewer can match by chance


@dataclass
class _Span:
    """Tokens that no cut may part."""

    first: int
    end_token: int
    start: Seconds
    end: Seconds


@dataclass(frozen=True)
class _Recording:
    text: str
    tokens: Sequence[Token]
    frames: Frames
    seconds: Seconds
    sides: Sides | None
    unspoken: set[Token] = field(default_factory=set)
    unsure: set[Token] = field(default_factory=set)


def rows_from_text(
    text: str,
    tokens: Sequence[Token],
    frames: Frames,
    seconds: Seconds,
    max_seconds: Seconds,
    sides: Sides | None = None,
) -> list[Utterance]:
    """Every token is in exactly one row, kept or doubted, and rows are in the text's order.

    With `sides`, a row ends where another channel takes over.
    """
    recording = _Recording(text, tokens, frames, seconds, sides)
    found = [_Span(at, at + 1, *span) for at, span in enumerate(align(tokens, frames)) if span]
    rows: list[Utterance] = []
    passage: list[_Span] = []
    for before, after in pairwise([None, *found, None]):
        first, start = (before.end_token, before.end) if before else (0, 0.0)
        end_token, end = (after.first, after.start) if after else (len(tokens), seconds)
        strays = frames.letter_times[frames.between(start, end)].tolist()
        if _is_slip(recording, first, end_token, len(strays)) and (before or after):
            gap = Gap(tokens[first:end_token], len(strays))
            recording.unspoken.update(gap.unspoken(text))
            recording.unsure.update(gap.tokens if strays and gap.falls_short(text) else ())
            passage += _bridge(before, after, _Span(first, end_token, start, end), strays, recording)
        else:
            rows += _rows_of(passage, recording, max_seconds)
            passage = []
            if first < end_token:
                rows.append(Utterance(text_of(text, tokens[first:end_token]), doubt="not found in the audio"))
            if len(strays) > _STRAY_LETTERS:
                rows.append(
                    Utterance("", strays[0], strays[-1] + frames.step, doubt="speech that the text lacks")
                )
        passage += [after] if after else []
    return doubting_low_scores([*rows, *_rows_of(passage, recording, max_seconds)])


def _is_slip(recording: _Recording, first: int, end: int, strays: int) -> bool:
    """Whether unplaced tokens and the stray letters in their place are only a numeral or a misheard word."""
    text, tokens = recording.text, recording.tokens
    missing = tokens[first:end]
    letters = sum(len(token.letters) for token in missing)
    if strays > _STRAY_LETTERS + 2 * letters + sum(token.allowance for token in missing):
        return False
    if not missing:
        return True
    if strays > letters / 2:
        return letters <= 2 * _SLIP_LETTERS
    opens_line = first == 0 or "\n" in text[tokens[first - 1].end : missing[0].start]
    ends_line = end == len(tokens) or "\n" in text[missing[-1].end : tokens[end].start]
    is_heading = (opens_line and ends_line) or first == 0 or end == len(tokens)
    return letters <= _SLIP_LETTERS and len(missing) <= 2 and not is_heading


def _bridge(
    before: _Span | None, after: _Span | None, gap: _Span, strays: list[Seconds], recording: _Recording
) -> list[_Span]:
    """Give what lies in a gap to the neighbours, so that a cut there falls in real silence."""
    step = recording.frames.step
    if gap.first < gap.end_token and strays:
        return [_Span(gap.first, gap.end_token, strays[0], strays[-1] + step)]
    if gap.first < gap.end_token:
        ends_a_phrase = closure(text_of(recording.text, recording.tokens[gap.first : gap.end_token]))
        if before and (ends_a_phrase or not after):
            before.end_token = gap.end_token
        elif after:
            after.first = gap.first
    elif strays and before and after:
        widest = int(np.diff([gap.start, *strays, gap.end]).argmax())
        if widest > 0 and strays[widest - 1] - gap.start < _FULL_PAUSE:
            before.end = strays[widest - 1] + step
        if widest < len(strays) and gap.end - strays[widest] < _FULL_PAUSE:
            after.start = strays[widest]
    return []


def _rows_of(passage: list[_Span], recording: _Recording, max_seconds: Seconds) -> Iterator[Utterance]:
    if not passage:
        return
    text, tokens, frames, sides = recording.text, recording.tokens, recording.frames, recording.sides
    # A row takes at most half of the pause that parts it from other speech.
    inside = frames.between(passage[0].start, passage[-1].end)
    earlier, later = frames.letter_times[: inside.start], frames.letter_times[inside.stop :]
    edges = [
        (earlier[-1] + frames.step + passage[0].start) / 2 if len(earlier) else 0.0,
        *((before.end + after.start) / 2 for before, after in pairwise(passage)),
        (passage[-1].end + later[0]) / 2 if len(later) else recording.seconds,
    ]
    starts = [max(span.start - MARGIN, edge) for span, edge in zip(passage, edges, strict=False)]
    ends = [min(span.end + MARGIN, edge) for span, edge in zip(passage, edges[1:], strict=True)]
    pauses = [*(after.start - before.end for before, after in pairwise(passage)), _FULL_PAUSE]
    prices = [
        _cut_price(pause, text_of(text, [tokens[span.end_token - 1]]))
        for span, pause in zip(passage, pauses, strict=True)
    ]

    channels = [sides.speaking(span.start, span.end) if sides else None for span in passage]

    def cost(first: int, end: int) -> float | None:
        length = ends[end - 1] - starts[first]
        if (
            length > max_seconds
            or channels[first] != channels[end - 1]
            or (end - first > 1 and pauses[first] > LONGEST_PAUSE)
        ):
            return None
        return prices[end - 1] + (1 - 1.5 * length / max_seconds) ** 2

    whole = tokens[passage[0].first : passage[-1].end_token]
    is_scrap = len(whole) < len(tokens) and sum(len(token.letters) for token in whole) < _FEWEST_LETTERS
    for first, end in group(len(passage), cost):
        own = tokens[passage[first].first : passage[end - 1].end_token]
        start, finish = float(starts[first]), float(ends[end - 1])
        doubt = "too few words to be sure of" if is_scrap else ""
        doubt = "too long, with nowhere to cut" if finish - start > LONGEST_ROW else doubt
        doubt = doubt or ("" if recording.unsure.isdisjoint(own) else MAYBE_UNSPOKEN)
        runs = [
            (is_unspoken, list(run)) for is_unspoken, run in groupby(own, recording.unspoken.__contains__)
        ]
        said = [run for is_unspoken, run in runs if not is_unspoken]
        score = agreement(list(chain(*said)), frames.letters[frames.between(start, finish)])
        spoken = join_texts(text_of(text, run) for run in said)
        yield Utterance(spoken, start, finish, score, doubt, channels[first])
        yield from (Utterance(text_of(text, run), doubt=UNSPOKEN) for is_unspoken, run in runs if is_unspoken)


def _cut_price(pause: Seconds, last_word: str) -> float:
    """High within fluent speech. Among real pauses, lower for the longer ones and after punctuation."""
    return 3 * max(0, 1 - pause / _FULL_PAUSE) + max(0, 1.5 - pause) + 1 - closure(last_word)
