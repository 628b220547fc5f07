"""Stock faster-whisper on an export's folder, as a predictor, to find settings that it does well with."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from eartune.data.example import Example, Problem
from eartune.families.exportable import restore
from eartune.families.predictor import Input, Predictor
from eartune.families.whisper.prompts import Prompts
from eartune.options import DecodeOptions
from eartune.prediction import Prediction
from eartune.runtimes.manifest import Manifest


def candidate_settings(folder: Path, manifest: Manifest) -> list[dict[str, Any]]:
    """Keywords of `WhisperModel.transcribe`, the nearest to eartune's own decoding first."""
    # Its default list is the stock model's, and would keep a tuned one from writing signs that it was taught.
    suppressed = json.loads((folder / "config.json").read_text(encoding="utf-8"))["suppress_ids"]
    prompts = _prompts(folder, manifest)
    common = {
        **_spoken(prompts, Example(), DecodeOptions()),
        "beam_size": 1,
        "temperature": 0.0,
        "condition_on_previous_text": False,
    }
    return [{**common, "without_timestamps": each, "suppress_tokens": suppressed} for each in (True, False)]


def stock_runs(folder: Path, manifest: Manifest) -> Iterator[tuple[dict[str, Any], Predictor]]:
    """Nothing where faster-whisper is not installed."""
    try:
        from faster_whisper import WhisperModel
    except ImportError:
        return
    arithmetic = "int8" if manifest.int8 else "float32"
    model = WhisperModel(str(folder), "cpu", compute_type=arithmetic, cpu_threads=torch.get_num_threads())
    for settings in candidate_settings(folder, manifest):
        yield settings, _FasterWhisper(model, settings, _prompts(folder, manifest), manifest)


def _prompts(folder: Path, manifest: Manifest) -> Prompts:
    return restore(manifest.package, folder, manifest.traits, manifest.rules).prompts


def _spoken(prompts: Prompts, example: Example, options: DecodeOptions) -> dict[str, str | None]:
    language, task = prompts.settle(example, options)
    return {"language": prompts.record.stand_ins.get(language or "", language), "task": task}


class _FasterWhisper:
    def __init__(self, model: Any, settings: dict[str, Any], prompts: Prompts, manifest: Manifest) -> None:
        self.model, self.settings, self.prompts, self.traits = model, settings, prompts, manifest.traits

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.prompts.faults(example, options)

    def batch_rows(self, longest: float, options: DecodeOptions) -> int:
        return 1  # it takes one at a time, and progress is shown by the batch

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        predictions = []
        for example, samples in inputs:
            segments, _ = self.model.transcribe(
                samples, **self.settings | _spoken(self.prompts, example, options)
            )
            predictions.append(Prediction("".join(segment.text for segment in segments).strip()))
        return predictions
