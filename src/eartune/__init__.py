"""From your own recordings and transcripts to a fine-tuned, honestly scored, deployable model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eartune.errors import DataError, EartuneError, ExportError, ModelError, OptionError, RunError

if TYPE_CHECKING:
    from eartune.inference.model import Model
    from eartune.jobs.check import check
    from eartune.jobs.classify import classify
    from eartune.jobs.demo import demo
    from eartune.jobs.evaluate import evaluate
    from eartune.jobs.export import export
    from eartune.jobs.label import label
    from eartune.jobs.load import load
    from eartune.jobs.score import score
    from eartune.jobs.segment import segment
    from eartune.jobs.serve import serve
    from eartune.jobs.train import train
    from eartune.jobs.transcribe import transcribe
    from eartune.results.check import CheckResult
    from eartune.results.classify import Classification
    from eartune.results.evaluate import Evaluation
    from eartune.results.export import Export
    from eartune.results.label import Labelling
    from eartune.results.scores import ClassScores, Difference, SpeechScores
    from eartune.results.segment import Segmentation
    from eartune.results.train import TrainResult
    from eartune.results.transcribe import Transcript, TranscriptStream

__version__ = "0.1.0"
__all__ = [
    "CheckResult",
    "ClassScores",
    "Classification",
    "DataError",
    "Difference",
    "EartuneError",
    "Evaluation",
    "Export",
    "ExportError",
    "Labelling",
    "Model",
    "ModelError",
    "OptionError",
    "RunError",
    "Segmentation",
    "SpeechScores",
    "TrainResult",
    "Transcript",
    "TranscriptStream",
    "check",
    "classify",
    "demo",
    "evaluate",
    "export",
    "label",
    "load",
    "score",
    "segment",
    "serve",
    "train",
    "transcribe",
]
_HOMES = {
    "Model": "inference.model",
    "CheckResult": "results.check",
    "Classification": "results.classify",
    "Evaluation": "results.evaluate",
    "Export": "results.export",
    "Labelling": "results.label",
    "ClassScores": "results.scores",
    "Difference": "results.scores",
    "SpeechScores": "results.scores",
    "Segmentation": "results.segment",
    "TrainResult": "results.train",
    "Transcript": "results.transcribe",
    "TranscriptStream": "results.transcribe",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, because torch takes seconds to load and `check` and `score` do not need it.
    if name == "hf":
        return import_module("eartune.hf")
    if name not in __all__:
        raise AttributeError(f"module 'eartune' has no attribute {name!r}")
    return getattr(import_module("eartune." + _HOMES.get(name, f"jobs.{name}")), name)


def __dir__() -> list[str]:
    return list(__all__)
