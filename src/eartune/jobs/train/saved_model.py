"""Whether a finished run's model is still the one that it saved."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open

from eartune.writing.ledger import Ledger, checksum


def damage_of(folder: Path) -> str | None:
    """Other files than the weights may be edited, as long as they can be read."""
    written = Ledger(folder).checksums
    # A model from eartune 0.1.0 has no ledger, so only its form can be checked.
    weights = [path.name for path in folder.glob("model*.safetensors")] or ["model.safetensors"]
    needed = [name for name in written if name.endswith((".json", ".safetensors", ".model"))]
    for name in sorted({*needed, *weights, "config.json"}):
        path = folder / name
        if not path.is_file():
            return f"{path} is missing"
        try:
            if path.suffix == ".json":
                json.loads(path.read_bytes())
            elif path.suffix == ".safetensors":
                with safe_open(path, "numpy"):
                    if name in written and checksum(path) != written[name]:
                        return f"{path} holds other weights than the run saved"
        except (ValueError, SafetensorError):
            return f"{path} is damaged"
    return None
