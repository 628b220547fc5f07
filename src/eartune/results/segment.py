"""What `segment` made of a long recording."""

from dataclasses import dataclass
from pathlib import Path

from eartune.options import Seconds
from eartune.results.record import Record


@dataclass(frozen=True)
class Segmentation(Record):
    manifest: Path  # trains as it is
    rows: int
    seconds: Seconds  # in those rows
    doubtful: int  # rows set aside
    review: Path  # the table of those, each with its reason
    words: int  # in the transcript
    kept_words: int  # in the manifest
