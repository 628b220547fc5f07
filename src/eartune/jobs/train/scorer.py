"""Scoring during a run: shared among its processes, and remembered so that resuming does not repeat it."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from eartune.families.family import Family
from eartune.families.predictor import Traits
from eartune.inference.assess import Assessment, assessment_of
from eartune.inference.predict import predict, with_window
from eartune.jobs.train.training_data import ScoredSet
from eartune.options import DecodeOptions
from eartune.prediction import Prediction, Word
from eartune.progress import note
from eartune.report.analysis import Assessed
from eartune.scoring.rules import Rules
from eartune.training.lost import Lost
from eartune.training.processes import Processes
from eartune.writing.atomic import write_atomically

FORMAT_VERSION = 1

Decoded = dict[str, Any]  # JSON: the model's traits, a prediction for each row that is not lost, and the time


def scoring_options(options: DecodeOptions) -> DecodeOptions:
    # The model knows whether it was trained for fitted windows; the starting one usually was not.
    return replace(options, window=None if options.window == "fitted" else options.window)


@dataclass
class Scorer:
    folder: Path
    processes: Processes
    options: DecodeOptions
    rules: Rules
    lost: Lost
    has_decoded: bool = False

    def decode(self, family: Family, rows: ScoredSet) -> Decoded:
        def own_share() -> list[dict[str, Any]]:
            share = [rows.examples[place] for place in self.processes.shard(places)]
            return [asdict(prediction) for prediction in predict(family, share, options)] if share else []

        places = self.lost.readable(rows.examples)
        began = time.perf_counter()
        options = with_window(family, [example.seconds for example in rows.examples], self.options)
        shares = self.processes.on_all(own_share)
        size = self.processes.size
        said = {place: shares[row % size][row // size] for row, place in enumerate(places)}
        traits = family.traits
        traits = replace(
            traits, language=self.options.language or traits.language, task=self.options.task or traits.task
        )
        return {
            "format_version": FORMAT_VERSION,
            "traits": asdict(traits),
            "predictions": [said.get(place) for place in range(len(rows.examples))],
            "seconds": time.perf_counter() - began,
        }

    def remembered(self, stage: str, rows: ScoredSet, decode: Callable[[], Decoded]) -> Decoded:
        """`stage` names the weights. `decode` is called only if these rows were not decoded with them before."""
        key = hashlib.sha256(json.dumps(rows.fingerprint, sort_keys=True).encode()).hexdigest()[:16]
        path = self.folder / f"{stage}-{key}.json"
        decoded = self.processes.on_main(lambda: _read(path, len(rows.examples)))
        if decoded is None:
            decoded = decode()
            self.has_decoded = True
            self.processes.on_main(lambda: write_atomically(path, json.dumps(decoded).encode()))
        return decoded

    def before(self, family: Family, rows: ScoredSet) -> Decoded | None:
        if not family.learner.can_score(rows.examples):
            return None
        found = self.remembered("before", rows, lambda: self.decode(family, rows))
        note(f"Before training, {rows.name}: {assessment(rows, found, self.rules).scores.headline()}")
        return found


def assessment(rows: ScoredSet, decoded: Decoded, rules: Rules, beside: Decoded | None = None) -> Assessment:
    """Of the rows that were decoded both here and `beside`, so that the two can be compared."""
    pairs = zip(decoded["predictions"], (beside or decoded)["predictions"], strict=True)
    is_scored = [None not in pair for pair in pairs]
    traits = Traits(**{**decoded["traits"], "labels": tuple(decoded["traits"]["labels"])})
    predictions = [
        Prediction(
            **{
                **fields,
                "words": tuple(Word(**word) for word in fields["words"]),
                "probabilities": tuple(fields["probabilities"]),
            }
        )
        for fields in compress(decoded["predictions"], is_scored)
    ]
    return assessment_of(
        traits, [*compress(rows.examples, is_scored)], predictions, decoded["seconds"], rules=rules
    )


def shuffled_error(traits: Traits, scored: Assessed) -> float | None:
    """The error when each row is given another row's audio.

    A transcript depends on its own audio alone, so shuffling the transcripts is the same and costs nothing.
    """
    rows = len(scored.examples)
    if len({example.text for example in scored.examples}) < 2:
        return None
    order = np.random.default_rng(0).permutation(rows)
    examples = [scored.examples[row] for row in order]
    return assessment_of(
        traits, examples, [scored.predictions[row] for row in np.roll(order, 1)], rules=scored.rules
    ).scores.error


def _read(path: Path, rows: int) -> Decoded | None:
    try:
        decoded = json.loads(path.read_text(encoding="utf-8"))
        return (
            decoded
            if decoded["format_version"] == FORMAT_VERSION and len(decoded["predictions"]) == rows
            else None
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
