"""What a finished run reports."""

from dataclasses import dataclass
from pathlib import Path

from eartune.options import Seconds
from eartune.results.record import Record
from eartune.results.scores import Difference, Scores


@dataclass(frozen=True)
class Change(Record):
    """One set's scores with the starting model and with the trained one."""

    data: str
    before: Scores | None  # None where the starting model had no usable head
    after: Scores
    difference: Difference | None


@dataclass(frozen=True)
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
