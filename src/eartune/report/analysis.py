"""What a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from eartune.data.example import Example, Label
from eartune.options import Seconds
from eartune.prediction import Prediction
from eartune.results.scores import Difference, Scores, SpeechScores
from eartune.results.train import Kept
from eartune.scoring.counting import Transcribed, leading_tokens, spoken_tokens
from eartune.scoring.intervals import Tally
from eartune.scoring.rules import Rules
from eartune.scoring.suspicion import TOO_WEAK, carried_over, suspicion


class Assessed(Protocol):
    """One model's predictions for some rows, scored: see `inference.assess.Assessment`."""

    @property
    def examples(self) -> Sequence[Example]: ...
    @property
    def predictions(self) -> Sequence[Prediction]: ...
    @property
    def scores(self) -> Scores: ...
    @property
    def tally(self) -> Tally: ...
    @property
    def labels(self) -> tuple[Label, ...]: ...
    @property
    def hypotheses(self) -> Sequence[Label]: ...
    @property
    def languages(self) -> Sequence[str | None]: ...
    @property
    def rules(self) -> Rules: ...
    @property
    def transcribed(self) -> Sequence[Transcribed]: ...


@dataclass(frozen=True)
class Analysis:
    """A model on one set of rows, perhaps beside another."""

    name: str
    this: Assessed
    other: Assessed | None = None
    difference: Difference | None = None
    chose_checkpoint: bool = False
    is_part: bool = False  # of the first analysis in its report, which shows its rows

    @property
    def is_speech(self) -> bool:
        return isinstance(self.this.scores, SpeechScores)

    def tokens(self, row: int, hypothesis: Label) -> tuple[Sequence[str], Sequence[str]]:
        """This row's text and a hypothesis, as the leading figure counts them."""
        scored = self.this.transcribed[row]._replace(hypothesis=str(hypothesis))
        return leading_tokens(scored, self.this.rules, "cer" if self.this.scores.metric == "cer" else "wer")

    @cached_property
    def suspicions(self) -> NDArray[np.float64]:
        """For each row, from 0 to 1, how likely it looks that the label is at fault."""
        values = np.zeros(len(self.this.examples))
        if not self.is_speech or self.has_confidences:
            for row in np.flatnonzero(self.this.tally.without_spelling().errors).tolist():
                values[row] = self._doubt_text(row) if self.is_speech else self._doubt_class(row)
        return values

    @property
    def has_confidences(self) -> bool:
        return any(prediction.words or prediction.probabilities for prediction in self.this.predictions)

    def suspects(self) -> list[int]:
        """The rows that are suspect at all, the likeliest first."""
        return highest(self.suspicions)

    def _doubt_text(self, row: int) -> float:
        prediction = self.this.predictions[row]
        if prediction.stopped or (prediction.text.strip() and not prediction.words):
            return 0.0  # a loop is very sure of itself, and always the model's fault
        scored, rules = self.this.transcribed[row], self.this.rules
        own = [
            (token, word.confidence)
            for word in prediction.words
            for token in spoken_tokens(scored._replace(text=word.word, hypothesis=word.word), rules)[1]
        ]
        written, heard = spoken_tokens(scored, rules)
        return suspicion(
            written, heard, carried_over([token for token, _ in own], [sure for _, sure in own], heard)
        )

    def _doubt_class(self, row: int) -> float:
        chances = dict(zip(map(str, self.this.labels), self.this.predictions[row].probabilities, strict=True))
        return max(chances.values()) - chances.get(str(self.this.examples[row].label), 0.0)


@dataclass(frozen=True)
class Training:
    """What only a run's report has."""

    rows: int
    seconds: Seconds
    metrics: Path
    best_step: int  # whose weights the model has
    findings: Sequence[str] = ()
    blend: float = 0.0
    kept: Sequence[Kept] = ()
    remark: str | None = None  # that forgetting was not measured
    licence: Mapping[str, str] = field(default_factory=dict)  # the starting model's, as its card has it


@dataclass(frozen=True)
class Report:
    model: str
    other_model: str | None
    analyses: Sequence[Analysis]  # the first is the one that is taken apart
    settings: Mapping[str, object] = field(default_factory=dict)
    training: Training | None = None
    unsteered: Sequence[str] = ()  # the options that the other model could not obey


def is_poor_judge(scores: Scores) -> bool:
    """Whether the model is wrong too often for its suspects to mean much."""
    return (scores.spoken_error if isinstance(scores, SpeechScores) else scores.error) >= TOO_WEAK


def highest(values: NDArray[np.float64], limit: int | None = None) -> list[int]:
    """The places of the values above 0, greatest first, and earlier first among equals."""
    order = np.argsort(-values, kind="stable")[:limit]
    return order[values[order] > 0].tolist()
