"""What `evaluate` returns."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Evaluation(Measured):
    """Every field of `scores` is an attribute here too: `.wer`, `.cer`, `.accuracy`, `.macro_f1`."""

    scores: Scores
    against: Scores | None = None
    difference: Difference | None = None
    suspects: tuple[Suspect, ...] = ()  # the first few; suspects.csv has all
    skipped: int = 0
    report: str | None = None  # the path of report.html
    window: str | None = None  # that a Whisper was decoded in: cached, fitted or full
    against_unsteered: tuple[str, ...] | None = None  # which of hotwords, prompt and lm it could not obey

    def __getattr__(self, name: str) -> Any:
        if name == "scores" or name.startswith("_"):  # asked of an empty instance while copying
            raise AttributeError(name)
        return getattr(self.scores, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *vars(self.scores)})

    def to_json(self) -> dict[str, Any]:
        fields = super().to_json()
        return fields.pop("scores") | fields
