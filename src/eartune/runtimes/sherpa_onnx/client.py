"""Stock sherpa-onnx on an export's folder, through the folder's script."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from eartune.errors import import_extra
from eartune.families.predictor import Predictor
from eartune.options import Seconds
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.running import Scripted

if TYPE_CHECKING:
    from eartune.runtimes.scripts.sherpa_onnx_speech import Model

SETTINGS_FILE = "sherpa_onnx.json"
ADVICE = "By itself it tries no clip twice: run this export with eartune, or try another --format."
TOKEN_ADVICE = "Set max_tokens_per_second and max_context_tokens on each stream, as the README shows."


def most_tokens(seconds: Seconds) -> int:
    """That its Whisper writes unless a stream's options allow more."""
    return min(224, int(6 * seconds))


def candidate_settings(folder: Path, manifest: Manifest) -> list[dict[str, Any]]:
    return [json.loads((folder / SETTINGS_FILE).read_text(encoding="utf-8"))]


def stock_model(folder: Path, manifest: Manifest) -> "Model":
    import_extra("sherpa_onnx", "sherpa-onnx")
    from eartune.runtimes.scripts.sherpa_onnx_speech import Model

    model = Model(folder, candidate_settings(folder, manifest)[0], torch.get_num_threads())
    model.recognizer()
    return model


def candidates(folder: Path, manifest: Manifest) -> Iterator[tuple[dict[str, object], Predictor]]:
    model = stock_model(folder, manifest)
    yield model.settings, Scripted(manifest.traits, manifest.reader(folder), model)
