"""The options that belong to one job, `train` aside."""

from dataclasses import dataclass
from typing import Annotated

from eartune.options.declaration import Option, Options
from eartune.options.shared import AuditOptions
from eartune.options.values import Data, PathLike, Seconds


@dataclass(frozen=True)
class CheckOptions(Options, jobs=("check",)):
    """`check` names these itself, because in Python `model` may also be a loaded `Model`."""

    model: Annotated[PathLike | None, Option("Also find what this model cannot learn from.", "MODEL")] = None
    eval: Annotated[
        Data | None, Option("Evaluation data: check it too, and find what it shares with DATA.", "DATA")
    ] = None


@dataclass(frozen=True)
class EvaluateOptions(AuditOptions, jobs=("evaluate",)):
    against: Annotated[
        PathLike | None, Option("Another model, to compare with on the same rows.", "MODEL")
    ] = None
    out: Annotated[
        PathLike | None, Option("Write a report, the predictions and suspect labels here.", "DIR")
    ] = None


@dataclass(frozen=True)
class TranscribeOptions(Options, jobs=("transcribe",)):
    format: Annotated[
        str, Option("txt, or subtitles: srt or vtt.", "FORMAT", choices=("txt", "srt", "vtt"))
    ] = "txt"
    out: Annotated[PathLike | None, Option("Write a file for each recording into this folder.", "DIR")] = None


@dataclass(frozen=True)
class ClassifyOptions(Options, jobs=("classify",)):
    data: Annotated[Data | None, Option("A table of texts. Its rows need no label.", "DATA")] = None


@dataclass(frozen=True)
class SegmentOptions(Options, jobs=("segment",)):
    out: Annotated[PathLike, Option("The folder for manifest.csv and doubtful.csv.", "DIR")]
    model: Annotated[
        PathLike | None,
        Option("A CTC model or transducer to align untimed text. Default: by language.", "MODEL"),
    ] = None
    max_seconds: Annotated[Seconds, Option("The longest row: 20 by default, 30 at most.")] = 20.0


@dataclass(frozen=True)
class ExportOptions(AuditOptions, jobs=("export",)):
    format: Annotated[
        str, Option("torchscript, onnx, ctranslate2, ggml (whisper.cpp) or sherpa-onnx.", "FORMAT")
    ]
    out: Annotated[PathLike, Option("A new or empty folder, or an earlier export.", "DIR")]
    int8: Annotated[bool, Option("Eight-bit weights, in any format but TorchScript.")] = False
    verify: Annotated[
        Data | None, Option("Rows to verify on; else the run's validation data, or a sample.", "DATA")
    ] = None
    max_error_increase: Annotated[
        float | None,
        Option(
            "What --int8, ggml or sherpa-onnx may add to the error, in percentage points (1).",
            "POINTS",
            allow_zero=True,
        ),
    ] = None
