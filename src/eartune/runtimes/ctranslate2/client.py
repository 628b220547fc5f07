"""Stock faster-whisper on an export's folder, as a predictor, to find settings that it does well with."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from eartune.data.example import Example
from eartune.families.exportable import NamesLanguage
from eartune.families.predictor import Input, Predictor
from eartune.families.reader import Pipeline
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction
from eartune.runtimes.manifest import Manifest

SETTINGS_FILE = "faster_whisper.json"
ADVICE = (
    "It always sends 30 s windows: run this export with eartune, or train again with --window full or with "
    "--keep on long recordings."
)
TOKEN_ADVICE = "Leave its timestamps on, with which it goes on from where it stopped."


def most_tokens(seconds: Seconds) -> int:
    return 224


def candidate_settings(folder: Path, manifest: Manifest) -> list[dict[str, object]]:
    """Keywords of `WhisperModel.transcribe`, the likeliest to suit a recording of any length first."""
    # Its default list is the stock model's, and would keep a tuned one from writing signs that it was taught.
    suppressed = json.loads((folder / "config.json").read_text(encoding="utf-8"))["suppress_ids"]
    reader = manifest.reader(folder)
    assert isinstance(reader, NamesLanguage)
    common = {
        **reader.language_and_task(Example(), DecodeOptions()),
        "beam_size": 1,
        "temperature": 0.0,
        "condition_on_previous_text": False,
    }
    # With timestamps it goes on from where the text ended. Without, it skips the rest of those 30 s.
    return [{**common, "without_timestamps": each, "suppress_tokens": suppressed} for each in (False, True)]


def candidates(folder: Path, manifest: Manifest) -> Iterator[tuple[dict[str, object], Predictor]]:
    """Nothing where faster-whisper is not installed."""
    try:
        from faster_whisper import WhisperModel
    except ImportError:
        return
    arithmetic = "int8" if manifest.int8 else "float32"
    model = WhisperModel(str(folder), "cpu", compute_type=arithmetic, cpu_threads=torch.get_num_threads())
    for settings in candidate_settings(folder, manifest):
        yield settings, _FasterWhisper(manifest.traits, manifest.reader(folder), (model, settings))


class _FasterWhisper(Pipeline[Any]):
    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        assert isinstance(self.reader, NamesLanguage)
        (model, settings), predictions = self.engine, []
        for item in inputs:
            named = self.reader.language_and_task(item.example, options)
            segments, _ = model.transcribe(item.samples, **settings | named)
            predictions.append(Prediction("".join(segment.text for segment in segments).strip()))
        return predictions
