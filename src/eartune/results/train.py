"""What a finished run reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from eartune.options import Seconds
from eartune.results.record import Record
from eartune.results.scores import Difference, Scores, Style


@dataclass(frozen=True)
class Change(Record):
    """One set's scores with the starting model and with the trained one."""

    data: str
    before: Scores | None  # None where the starting model had no usable head
    after: Scores
    difference: Difference | None


@dataclass(frozen=True)
class Kept(Record):
    """How the model changed on one `--keep` source's held-out clips."""

    data: str
    drift: float | None  # the error against the starting model's transcripts; None if no clip could be spared
    rows: int
    replayed: int  # clips that were trained on
    metric: str = "wer"  # of `drift`: CER where the script has no spaces between words
    words: int = 0  # that the starting model wrote
    before: Style | None = None
    after: Style | None = None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            **{**stored, **{side: stored[side] and Style(**stored[side]) for side in ("before", "after")}}
        )


@dataclass(frozen=True, repr=False)
class TrainResult(Record):
    model: Path
    steps: int  # of the whole run
    train_seconds: Seconds  # the loop with its data loading and cache filling
    audio_seconds: Seconds  # over all epochs, without padding
    padding: float  # the share of what was computed on that was padding
    skipped: int  # rows left out by --skip-bad
    skipped_updates: int  # for a non-finite loss or gradient
    resumed_from: int
    best_step: int  # whose weights the model has
    before: Scores | None  # these three are on the validation data, which chose the weights
    after: Scores | None
    difference: Difference | None
    shuffled_error: float | None  # the validation error of a decoder that is given the wrong clips
    tests: tuple[Change, ...]
    findings: tuple[str, ...]  # diagnoses of what went wrong, each with the setting to change
    report: Path
    blend: float = 0.0  # the share of the starting weights in the model
    kept: tuple[Kept, ...] = ()
    labelling_seconds: Seconds = 0.0  # for the starting model to hear rows, for --style and --keep

    def __repr__(self) -> str:
        scores = " to ".join(each.headline() for each in (self.before, self.after) if each)
        validation = f"; validation {scores}" if scores else ""
        if self.difference and self.difference.is_mostly_spelling:
            validation += ", mostly in spelling"
        return f"<TrainResult: {self.steps:,} steps{validation}; {self.model}>"
