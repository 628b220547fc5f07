"""A folder's record of the files that eartune wrote there, by their content."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

LEDGER = ".eartune-written"
FORMAT_VERSION = 1


class Ledger:
    """Lines are only added, so jobs can share a folder. One that is lost makes a file count as the user's."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LEDGER

    @cached_property
    def checksums(self) -> dict[str, str]:
        """By file name, as each was last written."""
        found = {}
        with suppress(OSError), self.path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError, KeyError):  # a kill can cut a line short
                    entry = json.loads(line)
                    if entry["format_version"] == FORMAT_VERSION:
                        found[str(entry["file"])] = entry["sha256"]
        return found

    def add(self, checksums: Mapping[str, str]) -> None:
        lines = [
            json.dumps({"format_version": FORMAT_VERSION, "file": name, "sha256": value})
            for name, value in checksums.items()
            if self.checksums.get(name) != value
        ]
        self.checksums.update(checksums)
        if lines and not self.path.is_symlink():
            with suppress(OSError), self.path.open("a", encoding="ascii") as file:
                file.write("".join(f"\n{line}" for line in lines))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
