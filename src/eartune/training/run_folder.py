"""The run folder: who owns it, and what run.json says."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from eartune import __version__
from eartune.errors import OptionError
from eartune.writing.atomic import clear_abandoned, remove_own, write_atomically
from eartune.writing.output import contents

FORMAT_VERSION = 1
LOCK = ".lock"
STAMPS = ("format_version", "versions")  # the keys that say which eartune wrote the record
_NOBODYS_WORK = {LOCK, ".run.json.partial", ".DS_Store", ".ipynb_checkpoints", "lost+found"}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "run.json"
        self.model = path / "model"
        self.checkpoints = path / "checkpoints"
        self.metrics = path / "metrics.jsonl"
        self.cache = path / "cache"  # what can be made again
        self.spool = path / "spool"
        self.rows = path / "rows"

    def is_untrained(self) -> bool:
        """Whether its run ended before its first update, so that there is nothing to lose."""
        has_updates = self.metrics.exists() and self.metrics.stat().st_size > 0
        return not (has_updates or self.model.exists() or any(self.checkpoints.glob("step-*")))

    def forget(self) -> None:
        """Remove what was derived from an untrained run's model and data."""
        remove_own(self.cache, "predictions/*-*.json", "frozen/*-*-*.safetensors")
        remove_own(self.spool, "**/chunk-*", "**/lock")

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Hold the folder for this process. A run that fails before it begins leaves nothing behind."""
        existed = self.path.exists()
        if existed and not self.path.is_dir():
            raise OptionError(f"--out {self.path} is a file. Name a new folder.")
        if existed and not self.record.exists() and set(contents(self.path)) - _NOBODYS_WORK:
            raise OptionError(
                f"{self.path} holds other files and is not an eartune run. Give --out a new or empty folder."
            )
        self.read()  # before the lock file is put into a folder that may be another tool's
        lock = FileLock(self.path / LOCK)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout:
            raise OptionError(
                f"Another process is training in {self.path}. Wait for it, stop it, or use another --out."
            ) from None
        except OSError as error:
            raise OptionError(f"--out {self.path} cannot be written: {error.strerror}.") from error
        try:
            clear_abandoned(self.model)
            yield
        finally:
            lock.release()
            if not self.record.exists():
                with suppress(OSError):
                    (self.path / LOCK).unlink(missing_ok=True)
                    if not existed:
                        self.path.rmdir()

    def read(self) -> dict[str, Any] | None:
        if not self.record.exists():
            return None
        try:
            record = json.loads(self.record.read_text(encoding="utf-8"))
            if record["format_version"] > FORMAT_VERSION:
                raise OptionError(f"{self.path} was written by a newer eartune. Upgrade eartune to open it.")
            if not {"settings", "fingerprint", "planned_steps", "chosen_by_eartune"} <= set(record):
                raise ValueError
        except (OSError, ValueError, KeyError, TypeError):
            raise OptionError(
                f"{self.record} is damaged or is not an eartune run's, so the folder is left alone. Use a new --out."
            ) from None
        return dict(record)

    def write(self, record: dict[str, Any]) -> None:
        content = {"format_version": FORMAT_VERSION, "versions": _versions(), **record}
        write_atomically(self.record, json.dumps(content, indent=2, ensure_ascii=False).encode())


def _versions() -> dict[str, str]:
    found = {"eartune": __version__}
    for name in ("torch", "transformers", "accelerate", "peft", "numpy"):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
