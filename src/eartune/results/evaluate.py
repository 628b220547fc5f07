"""What `evaluate` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from eartune.results.record import Measured
from eartune.results.scores import Difference, Scores


@dataclass(frozen=True)
class Suspect(Measured):
    """A row on which the model is confident and disagrees with the label."""

    file: str
    line: int
    text: str
    hypothesis: str | int
    suspicion: float  # 0 to 1; it ranks, and is no probability
    label: str | int | None = None


@dataclass(frozen=True, repr=False)
class _Compared(Measured):
    scores: Scores
    against: Scores | None = None
    difference: Difference | None = None

    def __getattr__(self, name: str) -> Any:
        if name == "scores" or name.startswith("_"):  # asked of an empty instance while copying
            raise AttributeError(name)
        return getattr(self.scores, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *vars(self.scores)})

    def to_json(self) -> dict[str, Any]:
        fields = super().to_json()
        return fields.pop("scores") | fields

    def _brief(self) -> str:
        if not self.against or not self.difference:
            return self.scores.brief()
        verdict = self.difference.qualified_verdict()
        return f"{self.scores.brief()}; the other model {self.against.headline()}; {verdict}"


@dataclass(frozen=True, repr=False, kw_only=True)
class Source(_Compared):
    """The rows of one source alone. Every field of `scores` is an attribute here too."""

    data: str
    skipped: int = 0

    def __repr__(self) -> str:
        return f"<Source {self.data}: {self._brief()}>"


@dataclass(frozen=True, repr=False)
class Evaluation(_Compared):
    """All sources pooled. Every field of `scores` is an attribute here too: `.wer`, `.cer`, `.accuracy`."""

    suspects: tuple[Suspect, ...] = ()  # the first few; suspects.csv has all
    skipped: int = 0
    report: str | None = None  # the path of report.html
    window: str | None = None  # that a Whisper was decoded in: cached, fitted or full
    against_unsteered: tuple[str, ...] | None = None  # which of hotwords, prompt and lm it could not obey
    sources: tuple[Source, ...] = ()
    _rows: Sequence[dict[str, Any]] = field(default=(), compare=False)

    def each_row(self) -> Iterator[dict[str, Any]]:
        """Every row with its prediction and errors, all with the same keys: `pandas.DataFrame(result.each_row())`."""
        return map(dict, self._rows)

    def __repr__(self) -> str:
        return f"<Evaluation: {self._brief()}>"
