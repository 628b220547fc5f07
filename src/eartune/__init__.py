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
    from eartune.jobs.load import load
    from eartune.jobs.score import score
    from eartune.jobs.segment import segment
    from eartune.jobs.train import train
    from eartune.jobs.transcribe import transcribe
    from eartune.results import (
        CheckResult,
        Classification,
        ClassScores,
        Difference,
        Evaluation,
        Export,
        Segmentation,
        SpeechScores,
        TrainResult,
        Transcript,
        TranscriptStream,
    )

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
    "load",
    "score",
    "segment",
    "train",
    "transcribe",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, because torch takes seconds to load and `check` and `score` do not need it.
    if name == "hf":
        return import_module("eartune.hf")
    if name not in __all__:
        raise AttributeError(f"module 'eartune' has no attribute {name!r}")
    home = "inference.model" if name == "Model" else "results" if name[0].isupper() else f"jobs.{name}"
    return getattr(import_module(f"eartune.{home}"), name)


def __dir__() -> list[str]:
    return list(__all__)
