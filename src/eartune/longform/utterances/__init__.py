"""Training rows that point into a long recording, and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from rapidfuzz.distance import Levenshtein

from eartune.longform.alignment.transcript import Token
from eartune.options import Seconds

LONGEST_ROW: Seconds = 29.5  # Whisper hears 30 s
LONGEST_PAUSE: Seconds = 2.5  # inside a row
# Unrelated text scores about 0.2. How far above that right text scores depends on the model and the speaker.
LEAST_SCORE, MOST_BELOW_TYPICAL = 0.5, 0.2
COLUMNS = ["audio", "start", "end", "text", "score"]
OPTIONAL_COLUMNS = ("channel", "speaker")


@dataclass(frozen=True, slots=True)
class Utterance:
    text: str
    start: Seconds | None = None  # None for text that was not found in the audio
    end: Seconds | None = None
    score: float | None = None  # None where no model listened
    doubt: str = ""  # why it is set aside
    channel: int | None = None
    speaker: str | None = None

    @property
    def seconds(self) -> Seconds:
        return (self.end or 0) - (self.start or 0)


def agreement(tokens: Sequence[Token], decoded: str) -> float:
    """One minus the character error rate of the model's own reading, numerals and symbols forgiven."""
    written = "".join(token.letters for token in tokens)
    forgiven = min(max(0, len(decoded) - len(written)), sum(token.allowance for token in tokens))
    errors = Levenshtein.distance(written, decoded) - forgiven
    return 1 - errors / max(len(written), len(decoded) - forgiven, 1) if decoded else 0.0


def doubting_low_scores(rows: list[Utterance]) -> list[Utterance]:
    scores = [row.score for row in rows if row.score is not None and not row.doubt]
    least = max(LEAST_SCORE, median(scores or [0]) - MOST_BELOW_TYPICAL)
    return [
        replace(row, doubt="the model hears other words")
        if row.score is not None and row.score < least and not row.doubt
        else row
        for row in rows
    ]
