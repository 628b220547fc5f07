"""metrics.jsonl, and the same figures for TensorBoard."""

import json
import math
import os
import re
from pathlib import Path

from eartune.errors import import_extra
from eartune.progress import warn
from eartune.writing.atomic import explained_write, write_atomically
from eartune.writing.output import backup_of

_OWN_LINES = re.compile(rb'(\{"event": [^\n]*\}\r?\n)*(\{[^\n]*)?')  # a kill can cut the last one short


class MetricsLog:
    def __init__(self, path: Path, keep_bytes: int, step: int, tensorboard: bool) -> None:
        """Lines after the first `keep_bytes` are of steps that the checkpoint lacks, and are about to be redone."""
        self.path = path
        with explained_write(path):
            path.touch()
            content = path.read_bytes()
            if not _OWN_LINES.fullmatch(content, min(keep_bytes, len(content))):
                write_atomically(backup := backup_of(path), content)
                warn(f"{path} was changed after eartune wrote it, so a copy is kept as {backup.name}.")
            os.truncate(path, min(keep_bytes, len(content)))
        self._board = None
        if tensorboard:
            writer = import_extra("torch.utils.tensorboard", "tensorboard").SummaryWriter
            self._board = writer(str(path.parent / "tensorboard"), purge_step=step + 1)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def write(self, event: str, step: int, **figures: object) -> None:
        plain = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in figures.items()
        }
        with explained_write(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"event": event, "step": step, **plain}) + "\n")
        if self._board:
            for name, value in plain.items():
                if isinstance(value, float):
                    self._board.add_scalar(f"{event}/{name}", value, step)

    def close(self) -> None:
        if self._board:
            self._board.close()
