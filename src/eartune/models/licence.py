"""The licence that a model's own card states."""

from pathlib import Path

import yaml
from transformers.utils import cached_file

from eartune.models.source import quiet

FIELDS = ("license", "license_name", "license_link")  # as the hub names them


def licence_of(model: str) -> dict[str, str]:
    """Of a hub name, a model's folder or a run. Empty where no card says, or none can be reached."""
    place = Path(model) / "model" if (Path(model) / "run.json").is_file() else model
    try:
        with quiet():
            card = Path(str(cached_file(place, "README.md"))).read_text(encoding="utf-8-sig")
        stated = dict(next(yaml.safe_load_all(card))) if card.startswith("---") else {}
    except (OSError, ValueError, TypeError, yaml.YAMLError):
        return {}
    listed = {name: value if isinstance(value, list) else [value] for name, value in stated.items()}
    return {name: ", ".join(map(str, listed[name])) for name in FIELDS if stated.get(name)}
