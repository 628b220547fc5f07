"""The n-gram model that a checkpoint brings, where transformers' processor with a language model saves it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub

from eartune.models.source import explained, holds
from eartune.paths import ARPA_FILES
from eartune.progress import note

FOLDER = "language_model"
SETTINGS = "attrs.json"
_WEIGHTS = {"alpha": "weight", "beta": "word_bonus"}


class OwnNgrams(NamedTuple):
    path: Path
    weights: dict[str, Any]  # those of `Fusion` that its makers have set


def find_own_ngrams(name: str) -> OwnNgrams | None:
    """`name` is a folder or a hub name."""
    folder = Path(name) / FOLDER
    if not Path(name).is_dir():
        if not holds(name, [f"{FOLDER}/{SETTINGS}"]):
            return None
        with explained(f"The n-gram model of {name}"):
            wanted = [f"{FOLDER}/{form}" for form in (SETTINGS, *ARPA_FILES)]
            folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=wanted)) / FOLDER
    path = next((path for form in ARPA_FILES for path in sorted(folder.glob(form))), None)
    if path is None:
        if folder.is_dir():
            note(f"{name} has no ARPA file in {FOLDER}/, and kenlm's binary form cannot be read. See --lm.")
        return None
    with explained(f"{folder / SETTINGS}"):
        settings = json.loads((folder / SETTINGS).read_bytes()) if (folder / SETTINGS).is_file() else {}
        return OwnNgrams(
            path, {ours: float(settings[key]) for key, ours in _WEIGHTS.items() if key in settings}
        )
