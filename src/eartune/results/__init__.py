"""What the jobs return. `to_json` gives what `--json` prints."""

from eartune.results.check import CheckResult
from eartune.results.classify import Classification
from eartune.results.evaluate import Evaluation
from eartune.results.export import Export
from eartune.results.scores import ClassScores, Difference, SpeechScores
from eartune.results.segment import Segmentation
from eartune.results.train import TrainResult
from eartune.results.transcribe import Transcript, TranscriptStream

__all__ = [
    "CheckResult",
    "ClassScores",
    "Classification",
    "Difference",
    "Evaluation",
    "Export",
    "Segmentation",
    "SpeechScores",
    "TrainResult",
    "Transcript",
    "TranscriptStream",
]
