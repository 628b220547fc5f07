"""`export.json`: what an export folder holds, and how its model is to be run."""

import json
from dataclasses import asdict, dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eartune.errors import ModelError
from eartune.families.predictor import Traits
from eartune.families.reader import Reader

FILE_NAME = "export.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Manifest:
    format: str
    kind: str  # of graph: see `families/exportable.py`
    package: str  # the family's folder in `families/`
    traits: Traits
    rules: dict[str, Any]  # the kind's own, which the folder's script reads too
    int8: bool = False
    source: str = ""
    files: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    verified: dict[str, Any] | None = None

    def reader(self, folder: Path) -> Reader[Any]:
        """The part of the family that needs no weights, from the files that it asked to have written."""
        if not self.package.isidentifier() or not find_spec(f"eartune.families.{self.package}"):
            raise ModelError(f"{folder} holds a model of a family that this eartune lacks. Upgrade eartune.")
        return import_module(f"eartune.families.{self.package}.export").restore(
            folder, self.traits, self.rules
        )

    def write(self, folder: Path) -> None:
        content = {"made_by": "eartune", "format_version": FORMAT_VERSION, **asdict(self)}
        text = json.dumps(content, ensure_ascii=False, indent=1, allow_nan=False)
        (folder / FILE_NAME).write_text(text + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> Manifest | None:
    """None if the folder is no export. Other programs write files of this name too."""
    path = folder / FILE_NAME
    try:
        raw = path.read_bytes()
    except (OSError, ValueError):
        return None
    if b'"made_by"' not in raw or b'"eartune"' not in raw:
        return None
    try:
        content = json.loads(raw)
        if content.pop("made_by") != "eartune":
            return None
        version = content.pop("format_version")
        if version > FORMAT_VERSION:
            raise ModelError(
                f"{folder} is an export of format version {version}, and this eartune reads up to version "
                f"{FORMAT_VERSION}. Upgrade eartune, or export the model again."
            )
        traits = content.pop("traits")
        return Manifest(traits=Traits(**{**traits, "labels": tuple(traits["labels"])}), **content)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is damaged ({error!r}). Export the model again.") from error
