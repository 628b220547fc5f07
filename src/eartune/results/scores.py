"""Scores of one model on one set of rows, and the difference between two models. Rates are fractions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from eartune.results.record import Measured

Interval: TypeAlias = tuple[float, float]  # 95%
Verdict: TypeAlias = Literal["better", "worse", "too little data to tell"]

METRIC_NAMES = {"wer": "WER", "cer": "CER", "accuracy": "accuracy", "macro_f1": "macro-F1"}


@dataclass(frozen=True)
class Normalizer:
    name: str
    version: int


@dataclass(frozen=True)
class ErrorRates:
    wer: float
    cer: float


@dataclass(frozen=True)
class Style:
    """For each word that the model wrote; in a script without spaces, for each character."""

    punctuation: float  # marks such as commas and full stops
    capitals: float  # words that have one


@dataclass(frozen=True)
class LanguageScores:
    language: str | None
    rows: int
    wer: float
    cer: float
    metric: Literal["wer", "cer"]
    spoken: ErrorRates

    @property
    def error(self) -> float:
        return self.wer if self.metric == "wer" else self.cer


@dataclass(frozen=True)
class HotwordScores:
    occurrences: int  # of the listed words and phrases, in the references
    recall: float | None  # the share of those that the model wrote; None if there are none
    false_alarms: int  # listed ones that it wrote where the reference has none
    missed: tuple[str, ...] = ()  # the few entries that were missed most

    def summary(self) -> str:
        found = "none is in the references"
        if self.recall is not None:
            found = f"recall {self.recall:.1%} of {self.occurrences:,}"
        return f"{found}, {self.false_alarms:,} false alarm{'s' * (self.false_alarms != 1)}"


@dataclass(frozen=True)
class ModelLabelled:
    """The rows whose reference a model wrote."""

    rows: int
    models: tuple[str, ...]


class _Brief(Measured):
    rows: int

    def headline(self) -> str:
        raise NotImplementedError

    def brief(self) -> str:
        return f"{self.headline()}, {self.rows:,} row{'s' * (self.rows != 1)}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.brief()}>"


@dataclass(frozen=True, repr=False)
class SpeechScores(_Brief):
    rows: int
    wer: float
    cer: float
    wer_interval: Interval
    cer_interval: Interval
    metric: Literal["wer", "cer"]  # which leads: CER where the script has no spaces between words
    resampled: Literal["speakers", "rows"]
    speakers: int
    words: int
    substitutions: int
    deletions: int
    insertions: int
    normalizer: Normalizer
    raw: ErrorRates  # without normalising, so that case and punctuation count
    stopped: int | None = None  # rows whose decoding the loop or length guard ended
    decode_seconds: float | None = None
    style: Style = Style(0.0, 0.0)
    languages: tuple[LanguageScores, ...] = ()  # empty if no row's is known
    hotwords: HotwordScores | None = None
    model_labelled: ModelLabelled | None = None
    spoken: ErrorRates = ErrorRates(0.0, 0.0)  # forgiving what sounds the same
    replacements: int | None = None  # pairs of the user's own equivalent spellings

    @property
    def error(self) -> float:
        return self.metrics()[self.metric]

    @property
    def interval(self) -> Interval:
        """Of the figure that `metric` names."""
        return self.wer_interval if self.metric == "wer" else self.cer_interval

    def metrics(self) -> dict[str, float]:
        return {"wer": self.wer, "cer": self.cer}

    def headline(self) -> str:
        against = " against model-labelled rows" if self.model_labelled else ""
        return f"{METRIC_NAMES[self.metric]} {self.error:.1%}{against}"

    @property
    def spoken_error(self) -> float:
        return self.spoken.wer if self.metric == "wer" else self.spoken.cer


@dataclass(frozen=True, repr=False)
class ScoredRows(SpeechScores):
    """What `score` returns."""

    _rows: Sequence[dict[str, Any]] = field(default=(), compare=False)

    def each_row(self) -> Iterator[dict[str, Any]]:
        """Every row with its errors: `pandas.DataFrame(scores.each_row())`."""
        return map(dict, self._rows)


@dataclass(frozen=True)
class ClassFigures:
    label: str | int
    rows: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Majority:
    """What always answering with the commonest class of these rows would score."""

    label: str | int
    accuracy: float
    macro_f1: float


@dataclass(frozen=True, repr=False)
class ClassScores(_Brief):
    rows: int
    accuracy: float
    accuracy_interval: Interval
    macro_f1: float
    classes: tuple[ClassFigures, ...]
    majority: Majority
    unknown_labels: tuple[str | int, ...] = ()  # in the data and not in the model; their rows count as wrong
    decode_seconds: float | None = None

    @property
    def error(self) -> float:
        return 1 - self.macro_f1

    @property
    def metric(self) -> Literal["accuracy"]:
        """The figure that has an interval, and on which two models are compared."""
        return "accuracy"

    @property
    def interval(self) -> Interval:
        return self.accuracy_interval

    def metrics(self) -> dict[str, float]:
        return {"accuracy": self.accuracy, "macro_f1": self.macro_f1}

    def headline(self) -> str:
        return f"accuracy {self.accuracy:.1%}, macro-F1 {self.macro_f1:.1%}"


Scores: TypeAlias = SpeechScores | ClassScores


@dataclass(frozen=True)
class Difference(Measured):
    """This model minus the other, on the same rows."""

    metric: Literal["wer", "cer", "accuracy"]
    value: float
    interval: Interval
    verdict: Verdict
    resampled: Literal["speakers", "rows"]
    improved: int  # rows with fewer errors than the other model made
    worsened: int
    spelling: float | None = None  # the part of `value` that is in errors that sound right; None for classes
    without_spelling: "Difference | None" = None  # the rest

    @property
    def is_mostly_spelling(self) -> bool:
        """Whether the verdict rests on spelling, and would not stand without it."""
        rest = self.without_spelling
        if rest is None or rest.verdict == self.verdict or self.verdict not in ("better", "worse"):
            return False
        return rest.value / self.value < 0.5

    def qualified_verdict(self) -> str:
        return self.verdict + ", but mostly in spelling" * self.is_mostly_spelling

    def sentence(self) -> str:
        has_changed = self.improved or self.worsened
        return f"{self.verdict_sentence()} {self.of_spelling() if has_changed else ''}".rstrip()

    def verdict_sentence(self) -> str:
        if not self.improved and not self.worsened:
            return f"{self.verdict.capitalize()}: every row has as many errors with one model as the other."
        return f"{self.qualified_verdict().capitalize()}: {METRIC_NAMES[self.metric]} {self._points()}."

    def of_spelling(self) -> str:
        """How much of the change is only spelling."""
        if self.without_spelling is None or self.spelling is None:
            return ""
        if not self.spelling:
            return "None of that is only spelling."
        rest = self.without_spelling
        share = f"Of that, {100 * self.spelling:+.1f} is only spelling"
        if not 0 < self.spelling * self.value <= self.value**2 * (1 + 1e-9):
            share = f"Spelling alone moves it by {100 * self.spelling:+.1f}"
        return f"{share}; without it, {rest._points()}: {rest.verdict}."

    def _points(self) -> str:
        low, high = self.interval
        return f"{100 * self.value:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})"
