"""Putting the predictions for a recording's pieces back on the recording's clock, and together."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eartune.longform.cutting import Piece
from eartune.longform.runs import runs_of
from eartune.longform.voice import SPEECH, WINDOW_SECONDS, activity_of
from eartune.options import Seconds
from eartune.prediction import Prediction, Word

_PAUSE: Seconds = 0.15  # longer than any stop inside a word
_SILENT_DB = 35.0  # below the vowels
_ONSET: Seconds = 2 * WINDOW_SECONDS  # how late Silero hears a word begin
_CJK = ("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "FULLWIDTH")  # how their characters' names begin


@dataclass(frozen=True, slots=True)
class Part:
    """What was heard in one piece. All times, the words' too, count from the start of the recording."""

    offset: Seconds  # of the piece's first sample, and so of its first frame of logits
    start: Seconds
    end: Seconds
    prediction: Prediction
    channel: int | None = None  # in a dialogue


def place(piece: Piece, prediction: Prediction) -> Part:
    start, end = piece.speech_start, piece.speech_end
    spans = [(w.start, w.end) for w in prediction.words if w.start is not None and w.end is not None]
    if spans:
        _, speech, level = activity_of(piece.samples)
        # Silero carries on through short pauses, which in a clean recording the level shows.
        silent = runs_of((speech < SPEECH) | (level < np.percentile(level, 95) - _SILENT_DB))
        pauses = [(first * WINDOW_SECONDS, last * WINDOW_SECONDS - _ONSET) for first, last in silent]
        pauses = [(first, last) for first, last in pauses if last - first >= _PAUSE]
        times = [
            [piece.start + min(time, piece.seconds) for time in _without_pauses(*span, pauses)]
            for span in spans
        ]
        words = tuple(
            Word(word.word, word.confidence, *span)
            for word, span in zip(prediction.words, times, strict=True)
        )
        prediction = replace(prediction, words=words)
        start, end = min(start, times[0][0]), max(end, times[-1][1])
    return Part(piece.start, start, end, prediction)


def _without_pauses(
    start: Seconds, end: Seconds, pauses: Iterable[tuple[Seconds, Seconds]]
) -> tuple[Seconds, Seconds]:
    """Attention gives every frame to some word. A word lies on one side of a pause: the side with more of it."""
    for first, last in pauses:
        before, after = first - start, end - last
        if first < end and last > start and max(before, after) > _ONSET:
            start, end = (start, first) if before >= after else (last, end)
    return start, end


def join(parts: Sequence[Part]) -> Prediction:
    predictions = [part.prediction for part in parts]
    if len(predictions) == 1:
        return predictions[0]
    languages = Counter(each.language for each in predictions if each.language)
    return Prediction(
        text=join_texts(each.text for each in predictions),
        words=tuple(word for each in predictions for word in each.words),
        language=languages.most_common(1)[0][0] if languages else None,
        stopped=next((each.stopped for each in predictions if each.stopped), None),
        logits=predictions[0].logits if predictions else None,  # one piece is enough to compare two runtimes
    )


def join_texts(texts: Iterable[str]) -> str:
    """With a space between, except in scripts that are written without."""
    joined: list[str] = []
    for text in filter(None, map(str.strip, texts)):
        if joined and not (is_unspaced(joined[-1][-1]) and is_unspaced(text[0])):
            joined.append(" ")
        joined.append(text)
    return "".join(joined)


def sentence_separator(before: str, after: str) -> str:
    """Chinese and Japanese have none. Thai and its neighbours have a space, though none between words."""
    last = next((each for each in reversed(before) if each.isalnum() or _is_of(each, _CJK)), " ")
    first = next((each for each in after if each.isalnum() or _is_of(each, _CJK)), " ")
    is_closed = _is_of(last, _CJK) and not last.isalnum()  # a full-width mark holds its own space
    return "" if is_closed or (_is_of(last, _CJK) and _is_of(first, _CJK)) else " "


def is_unspaced(character: str) -> bool:
    return _is_of(character, (*_CJK, "THAI", "LAO ", "KHMER", "MYANMAR"))


def _is_of(character: str, scripts: tuple[str, ...]) -> bool:
    return unicodedata.name(character, "").startswith(scripts)
