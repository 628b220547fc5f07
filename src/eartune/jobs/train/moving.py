"""Knowing a run's starting model again after its folder has been moved."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eartune.options import TrainSettings, flag
from eartune.progress import note
from eartune.writing.ledger import checksum

MODELS = [name for name, option in TrainSettings.declared.items() if option.metavar == "MODEL"]
_DECISIVE = ("config.json", "adapter_config.json", "*.safetensors", "*model*.bin")


def model_checksums(settings: TrainSettings) -> dict[str, str]:
    found = {name: _checksum(getattr(settings, name)) for name in MODELS}
    return {name: value for name, value in found.items() if value}


def followed(record: Mapping[str, Any], settings: TrainSettings) -> dict[str, Any]:
    """The record, with the new place of each model that is the same as the one it names."""
    stored = dict(record["settings"])
    for name in MODELS:
        old, new = stored.get(name), getattr(settings, name)
        if not old or old == new or not (found := _checksum(new)):
            continue
        if known := record.get("model_checksums", {}).get(name) or _checksum(old):
            stored[name] = new if found == known else old
        elif Path(old).is_absolute() and Path(old).name == Path(new).name:  # eartune 0.1.0 kept no checksums
            note(f"{flag(name)} {old} is gone, and {new} is taken to be the same model.")
            stored[name] = new
    return {**record, "settings": stored}


def _checksum(model: str | None) -> str | None:
    """None for a hub name. A folder is known by its absolute path, and may be a run's."""
    if not model or not (folder := Path(model)).is_absolute():
        return None
    for place in (folder, folder / "model"):
        if files := sorted(path for pattern in _DECISIVE for path in place.glob(pattern)):
            return hashlib.sha256("".join(map(checksum, files)).encode()).hexdigest()
    return None
