"""What eartune keeps in a model's config.json, under the key "eartune". transformers ignores it."""

from collections.abc import Mapping
from typing import Any

from eartune.errors import ModelError

FORMAT_VERSION = 1


def read_record(config: Mapping[str, Any]) -> dict[str, Any]:
    record = dict(config.get("eartune") or {})
    if record.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise ModelError("This model was saved by a newer eartune. Upgrade eartune to load it.")
    return record


def update_record(config: object, **entries: object) -> None:
    vars(config)["eartune"] = {**read_record(vars(config)), **entries, "format_version": FORMAT_VERSION}
