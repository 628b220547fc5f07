"""Which model-labelled rows can be trusted.

Confidences and speaking rates differ between families, languages and scripts, so a row is compared with the others
in its language. Fixed limits only catch what is wrong for any model.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from eartune.data.audit.rules import MAX_CHARACTERS_PER_SECOND, MIN_CHARACTERS_PER_SECOND, SPARE_CHARACTERS
from eartune.jobs.label.journal import Heard
from eartune.jobs.label.stretches import Stretch
from eartune.options import Seconds
from eartune.scoring.align import distance
from eartune.scoring.counting import Transcribed, spoken_tokens
from eartune.scoring.normalize import normalize
from eartune.scoring.rules import DEFAULT_RULES

# Of a language's audio, the most confident first. Fewer rows are cleaner, but only the easy ones, which teach little.
KEPT_SHARE = 0.75
# Whatever its rank, a row below the first is set aside, and one above the second is not. The first is a mean
# log-probability of -1, where Whisper's own decoder gives up on a window.
UNSURE, SURE = 0.37, 0.99
MOST_DISAGREEMENT = 0.2  # of the letters
RATE_FACTOR = 2.5  # faster or slower than the median
JUDGED_SPEECH: Seconds = 2.0  # less may well be one word
LETTERS_A_DIGIT = 4  # at most, when it is read aloud
STRAY_SHARE = 0.05  # of the audio; a language with less was most likely misdetected
LOOP_LETTERS = 24
_LOOP = re.compile(r"(.{1,60}?)\1{3,}")

NO_WORDS = "no words were heard"
LOOPS = "the text loops"
TOO_MUCH = "too much text for the audio"
TOO_LITTLE = "too little text for the speech"
STRAY = "heard in a language that is rare here"
DISAGREES = "the second model hears other words"
UNCONFIDENT = "low confidence"


@dataclass(slots=True)
class Row:
    stretch: Stretch
    heard: Heard
    second: Heard | None = None
    doubt: str = ""  # why it is set aside


def judge(rows: Sequence[Row], min_confidence: float | None) -> dict[str | None, float]:
    """Give each row that cannot be trusted its doubt. Returns the least confidence allowed in each language."""
    languages: defaultdict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        if not (letters := _letters(row.heard)):
            row.doubt = NO_WORDS
            continue
        if row.heard.is_stopped or any(len(found[0]) >= LOOP_LETTERS for found in _LOOP.finditer(letters)):
            row.doubt = LOOPS
        languages[row.heard.language].append(row)

    thresholds, amounts = {}, [_seconds(own) for own in languages.values()]
    for language, own in languages.items():
        is_stray = _seconds(own) < min(STRAY_SHARE * sum(amounts), max(amounts) / 2)
        typical = _typical_rate(own)
        for row in own:
            row.doubt = row.doubt or STRAY * is_stray or _rate_doubt(row, typical) or _disagreement(row)
        if ranked := [row for row in own if not row.doubt and row.heard.confidence is not None]:
            least = _threshold(ranked, _seconds(own)) if min_confidence is None else min_confidence
            thresholds[language] = least
            for row in ranked:
                row.doubt = UNCONFIDENT * (_confidence(row) < least)
    return thresholds


def _threshold(rows: Sequence[Row], seconds: Seconds) -> float:
    """What the other checks set aside is not taken a second time."""
    wanted = KEPT_SHARE * seconds
    for row in sorted(rows, key=_confidence, reverse=True):
        wanted -= row.stretch.seconds
        if wanted <= 0:
            return min(max(_confidence(row), UNSURE), SURE)
    return UNSURE


def _typical_rate(rows: Sequence[Row]) -> float | None:
    """Letters a second of speech."""
    judged = [row for row in rows if not row.doubt and row.stretch.spoken >= JUDGED_SPEECH]
    return median(len(_letters(row.heard)) / row.stretch.spoken for row in judged) if judged[4:] else None


def _rate_doubt(row: Row, typical: float | None) -> str:
    letters, stretch = _letters(row.heard), row.stretch
    fastest = min(MAX_CHARACTERS_PER_SECOND, RATE_FACTOR * (typical or MAX_CHARACTERS_PER_SECOND))
    slowest = max(MIN_CHARACTERS_PER_SECOND, (typical or 0) / RATE_FACTOR)
    # Over the whole stretch, since a voice that the detector misses would look fast.
    if len(letters) > SPARE_CHARACTERS + fastest * stretch.seconds:
        return TOO_MUCH
    said = sum(LETTERS_A_DIGIT if letter.isdecimal() else 1 for letter in letters)
    return TOO_LITTLE * (stretch.spoken >= JUDGED_SPEECH and said < slowest * stretch.spoken)


def _disagreement(row: Row) -> str:
    if row.second is None:
        return ""
    # As spoken, since one model writes 716 where another writes seven sixteen.
    both = Transcribed(row.heard.text, row.second.text, language=row.heard.language)
    first, second = map("".join, spoken_tokens(both, DEFAULT_RULES))
    return DISAGREES * (distance(first, second) > MOST_DISAGREEMENT * max(len(first), len(second)))


def _letters(heard: Heard) -> str:
    """Without case, punctuation or spaces."""
    letters = normalize(heard.text, heard.language).replace(" ", "")
    return letters if any(map(str.isalnum, letters)) else ""


def _confidence(row: Row) -> float:
    return row.heard.confidence or 0.0


def _seconds(rows: Iterable[Row]) -> Seconds:
    return sum(row.stretch.seconds for row in rows)
