"""What the starting model says, for `--style` and `--keep`: decoded once, and remembered in the run's cache."""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from eartune.data.example import Example
from eartune.families.family import Family
from eartune.inference.predict import with_window
from eartune.jobs.train.scorer import Scorer
from eartune.jobs.train.training_data import ScoredSet
from eartune.options import DecodeOptions, Seconds
from eartune.training.stored_weights import StoredWeights
from eartune.writing.atomic import write_atomically

FORMAT_VERSION = 1
BLOCK_ROWS = 2048  # that a killed run decodes again, at most


class Hypothesis(NamedTuple):
    text: str  # empty if decoding looped, or the recording is lost
    language: str | None


class StartingModel:
    def __init__(self, family: Family, scorer: Scorer) -> None:
        self.family, self.folder, self.processes = family, scorer.folder, scorer.processes
        self.scorer = scorer
        # Chosen now, because preparing a model for training changes which windows it claims to know.
        self.options = with_window(family, [], DecodeOptions(window=scorer.options.window))
        self.weights: StoredWeights | None = None  # set once the model's own may have changed
        self.seconds: Seconds = 0.0  # spent in this launch

    def transcribe(
        self, name: str, examples: Sequence[Example], language: str | None = None, task: str | None = None
    ) -> list[Hypothesis]:
        """`name` tells apart sets of rows that may have the same texts and lengths."""
        began, found = time.perf_counter(), []
        scorer = replace(self.scorer, options=replace(self.options, language=language, task=task))
        for start in range(0, len(examples), BLOCK_ROWS):
            found += self._block(scorer, f"{name} {start}", examples[start : start + BLOCK_ROWS])
        self.seconds += time.perf_counter() - began
        return found

    def _block(self, scorer: Scorer, name: str, examples: Sequence[Example]) -> list[Hypothesis]:
        # The run's fingerprint vouches for the audio, so this need only tell its blocks apart.
        rows = [(row.text, row.seconds, row.language, row.task) for row in examples]
        key = hashlib.sha256(ascii((name, rows, scorer.options.language)).encode()).hexdigest()[:16]
        path = self.folder / f"start-{key}.json"
        said = self.processes.on_main(lambda: _read(path))
        if said is None:
            with self.weights.in_place() if self.weights else nullcontext():
                decoded = scorer.decode(self.family, ScoredSet("", examples, {}))["predictions"]
            said = [
                ["" if row["stopped"] else row["text"], row["language"]] if row else ["", None]
                for row in decoded
            ]
            content = json.dumps({"format_version": FORMAT_VERSION, "hypotheses": said}).encode()
            self.processes.on_main(lambda: write_atomically(path, content))
        return [Hypothesis(*row) for row in said]


def _read(path: Path) -> list[list[Any]] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        return stored["hypotheses"] if stored["format_version"] == FORMAT_VERSION else None
    return None
