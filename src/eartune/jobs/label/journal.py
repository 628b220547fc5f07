"""What one model heard in each stretch, written down at once so that a killed job can go on."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from eartune import __version__
from eartune.paths import expanded, is_folder
from eartune.writing.atomic import explained_write
from eartune.writing.ledger import LEDGER

FORMAT_VERSION = 1
JOURNALS = ".heard"  # their folder, inside --out


class Heard(NamedTuple):
    text: str
    confidence: float | None  # None without words, or from a runtime that gives none
    language: str | None
    is_stopped: bool  # by the guards against loops


class Journal:
    """Entries go by the digest of their samples, and each model and setting has a file of its own."""

    def __init__(self, out: Path, settings: Mapping[str, Any]) -> None:
        described = repr((__version__, sorted(settings.items())))
        digest = hashlib.sha256(described.encode(errors="backslashreplace")).hexdigest()[:16]
        self.path = out / JOURNALS / f"v{FORMAT_VERSION}-{digest}.jsonl"
        self.entries: dict[str, Heard] = {}
        if self.path.is_file():
            with self.path.open("rb") as file:
                for line in file:
                    with suppress(ValueError, TypeError, KeyError):  # a kill can cut a line short
                        entry = json.loads(line)
                        self.entries[entry["digest"]] = Heard(*(entry[name] for name in Heard._fields))

    def add(self, entries: Mapping[str, Heard]) -> None:
        lines = (json.dumps({"digest": digest, **heard._asdict()}) for digest, heard in entries.items())
        with explained_write(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write("".join(f"\n{line}" for line in lines))
        self.entries.update(entries)


def stamp(source: object, out: Path) -> object:
    """A value that changes with a model or a text: for a path, with the sizes and times of its files."""
    if isinstance(source, str | os.PathLike):
        path, out = expanded(source), out.resolve()
        if not os.path.exists(path):  # noqa: PTH110 (a sentence may be too long for a name)
            return os.fspath(source)
        path = path.resolve()
        return [
            (file.relative_to(path.parent).as_posix(), file.stat().st_size, file.stat().st_mtime_ns)
            for file in (sorted(path.rglob("*")) if is_folder(path) else [path])
            if file == path or (file.is_file() and not _is_output(file, out))
        ]
    if isinstance(source, list | tuple):
        return [stamp(each, out) for each in source]
    return os.urandom(8)  # a frame or a stream may hold anything next time


def _is_output(file: Path, out: Path) -> bool:
    is_table = file.parent == out and ".csv" in file.suffixes
    return is_table or file == out / LEDGER or file.parent == out / JOURNALS
