"""What `label` made of untranscribed recordings."""

from dataclasses import dataclass
from pathlib import Path

from eartune.options import Seconds
from eartune.results.record import Record


@dataclass(frozen=True)
class Labelling(Record):
    manifest: Path  # trains as it is
    rows: int
    seconds: Seconds  # in those rows
    doubtful: int  # rows set aside
    doubtful_seconds: Seconds
    review: Path  # the table of those, each with its reason
    reasons: dict[str, int]  # how many were set aside for each
    unreadable: tuple[str, ...]  # recordings that gave no rows because of an error
