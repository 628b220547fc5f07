"""What `segment` made of a long recording."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from eartune.options import Seconds


@dataclass(frozen=True)
class Segmentation:
    manifest: Path  # trains as it is
    rows: int
    seconds: Seconds  # in those rows
    doubtful: int  # rows set aside
    review: Path  # the table of those, each with its reason
    words: int  # in the transcript
    kept_words: int  # in the manifest

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "manifest": str(self.manifest), "review": str(self.review)}
