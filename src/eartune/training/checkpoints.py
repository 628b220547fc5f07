"""Checkpoints: whole or absent, checked before they are trusted, and never pickled."""

import json
import re
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from eartune.errors import OptionError
from eartune.progress import warn
from eartune.training import tensor_files
from eartune.training.processes import Processes
from eartune.writing.atomic import clear_abandoned, explained_write, flush, remove_own, settle, staging
from eartune.writing.ledger import checksum
from eartune.writing.output import backup_of

FORMAT_VERSION = 2
WHOLE_VERSION = 1  # only shards need the later one, so an older eartune still resumes from the others
KEPT = 2
MANIFEST = "checksums.json"
PARTS = ("weights", "optimizer", "best", "learner")
FILES = (
    MANIFEST,
    "state.json",
    *(f"{part}{files}.safetensors" for part in PARTS for files in ("", "/shard-*")),
)


@dataclass
class State:
    """All that a run knows besides its tensors. There is no random state: each step seeds its own."""

    step: int = 0
    train_seconds: float = 0.0
    audio_seconds: float = 0.0
    real_size: float = 0.0  # what was learnt from, in seconds or tokens
    padded_size: float = 0.0  # what was computed on
    sized_for: str = ""  # the device and precision that the next two suit
    budget: float | None = None
    recompute: bool = False
    loss_scale: float = 1.0
    validations: list[list[float]] = field(default_factory=list)  # each a step and its error
    skipped_steps: list[int] = field(default_factory=list)
    shares: dict[str, list[float]] = field(default_factory=dict)
    findings: dict[str, str] = field(default_factory=dict)  # diagnoses that stand, by kind
    metrics_bytes: int = 0  # the length of metrics.jsonl

    @property
    def best_step(self) -> int | None:
        """Of equal scores the later wins, having learnt more."""
        return int(min(reversed(self.validations), key=lambda pair: pair[1])[0]) if self.validations else None


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, step: int) -> Path:
        return self.folder / f"step-{step:08d}"

    def steps(self) -> list[int]:
        """Newest first."""
        found = (re.fullmatch(r"step-(\d{8,})", path.name) for path in self.folder.glob("step-*"))
        return sorted((int(match[1]) for match in found if match), reverse=True)

    def save(
        self,
        state: State,
        parts: dict[str, dict[str, Tensor]],
        previous: int,
        processes: Processes,
        sharded: bool,
    ) -> None:
        """Keep only this one and that of step `previous`. Any between or after them are damaged."""
        place = self.path(state.step)

        @explained_write(place)
        def begin() -> str:
            for leftover in self.folder.glob(".step-*.partial"):  # as eartune 0.1.0 staged them
                remove_own(leftover, *FILES)
            clear_abandoned(self.folder)
            self.folder.mkdir(exist_ok=True)
            return stack.enter_context(staging(self.folder, "checkpoint")).name

        @explained_write(place)
        def write_own() -> dict[str, str]:
            files = []
            for part, tensors in parts.items():
                if sharded:
                    files += tensor_files.write_share(folder / part, tensors, processes.rank)
                elif processes.is_main:
                    files.append(tensor_files.write_whole(folder / part, tensors))
            return {file.relative_to(folder).as_posix(): checksum(file) for file in files}

        @explained_write(place)
        def complete() -> None:
            (folder / "state.json").write_text(json.dumps(asdict(state)))
            manifest = {
                "format_version": FORMAT_VERSION if sharded else WHOLE_VERSION,
                "sha256": sums | {"state.json": checksum(folder / "state.json")},
            }
            (folder / MANIFEST).write_text(json.dumps(manifest, sort_keys=True))
            settle(folder)
            _remove(place)
            folder.rename(place)
            flush(self.folder)
            self._prune(state.step, previous)

        with ExitStack() as stack:
            folder = self.folder / processes.on_main(begin)
            sums = {name: each for own in processes.on_all(write_own) for name, each in own.items()}
            processes.on_main(complete)

    def _prune(self, newest: int, previous: int) -> None:
        if previous == newest:  # it is saved again, with its validation
            previous = next((step for step in self.steps() if step < newest), 0)
        for step in set(self.steps()) - {newest, previous}:
            with suppress(OSError):
                _remove(self.path(step))

    def newest_whole(self) -> int:
        """Its step, or 0 if there is none."""
        for step in self.steps():
            if (damage := self._damage(self.path(step))) is None:
                return step
            warn(f"{self.path(step)} is damaged and is passed over: {damage}.")
        return 0

    def _damage(self, folder: Path) -> str | None:
        try:
            manifest = json.loads((folder / MANIFEST).read_text())
            if manifest["format_version"] > FORMAT_VERSION:
                raise OptionError(f"{folder} was written by a newer eartune. Upgrade eartune to resume it.")
            sums: dict[str, Any] = {"state.json": None, **manifest["sha256"]}
            if not any(name.startswith("weights") for name in sums):
                raise KeyError
        except (OSError, ValueError, KeyError, TypeError):
            return f"{MANIFEST} is missing or unreadable"
        for name, expected in sums.items():
            try:
                if checksum(folder / name) != expected:
                    return f"{name} does not match its checksum"
            except FileNotFoundError:
                return f"{name} is missing"
        return None

    def state(self, step: int) -> State:
        if not self.path(step).is_dir():
            raise OptionError(
                f"This process cannot see {self.path(step)}. Put --out on a disk that all machines share."
            )
        return State(**json.loads((self.path(step) / "state.json").read_text()))

    def tensors(
        self, step: int, part: str, place: tensor_files.Place = tensor_files.in_memory
    ) -> dict[str, Tensor]:
        return tensor_files.read(self.path(step) / part, place)


def _remove(checkpoint: Path) -> None:
    remove_own(checkpoint, *FILES)
    if checkpoint.exists():
        backup = checkpoint.rename(backup_of(checkpoint))
        warn(f"{checkpoint} is no longer needed. What else lay in it is kept in {backup.name}.")
