"""A run's data: read, checked against the model, and split."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from eartune.audio.clip import FileClip
from eartune.data.audit import Audit, Faults, audit
from eartune.data.audit.lookalikes import nothing_to_learn
from eartune.data.audit.repeats import Digests
from eartune.data.corpus import Corpus, Stream
from eartune.data.example import Example
from eartune.data.fingerprint import fingerprint
from eartune.data.holdout import hold_out
from eartune.data.markers import for_teaching
from eartune.data.read import all_of, read
from eartune.data.request import Role
from eartune.data.tables.splits import role_of
from eartune.errors import BadRowsError, OptionError
from eartune.families.family import Family
from eartune.jobs.strict_audit import accept, warn_of_overlap
from eartune.jobs.train.planned_rows import PlannedRows
from eartune.jobs.train.resuming import require_same_options, require_same_rows
from eartune.options import Data, DataOptions, DecodeOptions, RunOptions, Seconds, TrainSettings
from eartune.progress import note, warn
from eartune.training.processes import Processes


@dataclass(frozen=True)
class ScoredSet:
    name: str
    examples: Sequence[Example]
    fingerprint: Mapping[str, Any]


@dataclass
class TrainingData:
    examples: Sequence[Example]  # of a stream, the first buffer
    settings: TrainSettings  # with what the family settled from the data
    fingerprint: dict[str, Any]
    skipped: int
    processes: Processes
    validation: ScoredSet | None = None
    tests: list[ScoredSet] = field(default_factory=list)
    kept: list[ScoredSet] = field(default_factory=list)  # recordings of any length, without text
    stream: Stream | None = None
    skipped_elsewhere: int = 0  # of `skipped`, the rows of validation and test data
    held_digests: Digests | tuple[()] = ()  # the validation rows that were taken from a stream
    keep_markers: bool = False

    @property
    def seconds(self) -> Seconds:
        return sum(example.seconds or 0.0 for example in self.examples)

    def buffers(self, family: Family, spool: Path) -> Iterator[Sequence[Example]]:
        """One pass over the stream, each buffer checked as it comes."""
        assert self.stream is not None
        chunks, skipped = self.stream.chunks(spool), self.skipped_elsewhere
        while checked := self._next_buffer(chunks, family):
            skipped += checked.skipped
            if skipped > self.skipped:
                self.skipped = skipped
                note(f"Skipped {skipped:,} bad row(s) so far, last {checked.errors[-1].message}")
            yield list(compress(checked.examples, ~np.isin(checked.digests, self.held_digests)))

    def _next_buffer(self, chunks: Iterator[Corpus], family: Family) -> Audit | None:
        """A stream that fails, ends or differs in one process stops them all at this buffer."""
        learner, processes, checked = family.learner, self.processes, None

        def check() -> object:
            nonlocal checked
            chunk = next(chunks, None)
            require_same_rows(processes.on_all(lambda: chunk is None))
            if chunk is None:
                return None
            chunk = for_teaching(chunk, self.keep_markers)
            faults = partial(learner.faults, settings=self.settings)
            checked = audit(chunk, faults=faults, decode_labels=learner.decode_labels, team=processes)
            if checked.skipped and not self.settings.skip_bad:
                accept(checked, chunk, skip_bad=False, decodes_labels=True)  # raises, with every bad row
            return fingerprint(checked)

        require_same_rows(processes.on_all(check))
        return checked


def gather_data(
    corpus: Corpus,
    family: Family,
    settings: TrainSettings,
    run: RunOptions,
    reading: DataOptions,
    planned: PlannedRows,
    processes: Processes,
) -> TrainingData:
    """Every set is checked before any is refused, so that all faults show in one pass.

    Call it within `processes.on_all`, where a process that fails meets those that are still auditing.
    """
    if corpus.stream and settings.max_steps is None:
        raise OptionError(
            f"{corpus.name} is a stream of unknown length, so say how long to train with --max-steps."
        )
    columns = ", ".join(f"{role} from {name!r}" for role, name in corpus.columns.items())
    note(f"Reading {corpus.name}" + (f": {columns}." if columns else "."))
    is_spare = "validation" not in map(role_of, (corpus.split or "").split("+"))
    is_split_validation = run.eval is None and not run.no_eval and "validation" in corpus.splits and is_spare
    validation_data = run.data if is_split_validation else run.eval
    # The processes meet in each audit, so they must have as many to do.
    counts = {
        "eval": validation_data is not None,
        "test": len(_sources(run.test)),
        "keep": len(_sources(run.keep)),
    }
    require_same_options(processes.on_all(lambda: counts))
    refusals: list[str] = []

    def audited(source: Corpus, faults: Faults | None, is_transcribed: bool = True) -> Audit | None:
        # Outside the `try`, for another process's error comes out of it, and must end this one too.
        found = audit(source, faults=faults, decode_labels=family.learner.decode_labels, team=processes)
        try:
            accept(
                found, source, skip_bad=settings.skip_bad, decodes_labels=True, is_transcribed=is_transcribed
            )
        except BadRowsError as error:
            refusals.append(str(error))
            return None
        return found

    def other(data: Data, role: Role) -> Audit | None:
        options = replace(reading, split=None)  # --split chooses the training rows
        source = all_of(read(data, options, modality=family.traits.modality, role=role))
        if training is None:
            return audited(source, None)
        if found := audited(source, partial(family.input_faults, options=settings.decoding())):
            warn_of_overlap(training, found, source.name)
        return found

    def to_keep(data: Data) -> Audit | None:
        options = replace(reading, split=None, text_column=None, speaker_column=None)
        source = all_of(read(data, options, modality="speech", need_target=False))
        source.examples = [replace(example, text="", label_ids=None) for example in source.examples]
        return audited(source, partial(family.input_faults, options=DecodeOptions()), is_transcribed=False)

    taught = for_teaching(corpus, reading.keep_markers)
    taught.problems += nothing_to_learn(corpus.examples)
    if training := audited(taught, partial(family.learner.faults, settings=settings)):
        training = planned.completed("training", training)
        settings = family.learner.settle(training.examples, settings)
        if labelled := sum(bool(example.labelled_by) for example in training.examples):
            note(f"{labelled:,} of the {len(training.examples):,} rows are model-labelled.")
    if is_split_validation:
        note(f"Validating on the validation split of {corpus.name}.")
    validation = None if validation_data is None else other(validation_data, "validation")
    validation = validation and planned.completed("validation", validation)
    tests = [other(source, "test") for source in _sources(run.test)]
    kept = list(filter(None, map(to_keep, _sources(run.keep))))
    if refusals or training is None:
        raise BadRowsError("\n\n".join(refusals))

    sets = [training, *filter(None, [validation, *tests]), *kept]
    data = TrainingData(
        training.examples, settings, {}, sum(found.skipped for found in sets), processes, stream=corpus.stream
    )
    data.skipped_elsewhere, data.keep_markers = data.skipped - training.skipped, reading.keep_markers
    data.tests = [ScoredSet(found.name, found.examples, fingerprint(found)) for found in tests if found]
    data.fingerprint["training"] = fingerprint(training)
    for number, found in enumerate(kept, 1):
        data.kept.append(ScoredSet(found.name, found.examples, fingerprint(found)))
        data.fingerprint["--keep" + f" number {number}" * (number > 1)] = data.kept[-1].fingerprint
        for scored in sets[: -len(kept)]:
            if shared := np.isin(found.digests, scored.digests).sum():
                why = "pulls against its labels" if scored is training else "flatters its score"
                warn(f"--keep {found.name} shares {shared:,} recording(s) with {scored.name}, which {why}.")
    if validation:
        data.validation = ScoredSet(validation.name, validation.examples, fingerprint(validation))
    elif not run.no_eval:
        data.examples, held = hold_out(training.examples, settings.seed, training.digests)
        if held:
            data.validation = ScoredSet("held-out rows", held, {"rows": len(held), "held_out": True})
            held_ids = set(map(id, held))
            data.held_digests = training.digests[[id(example) in held_ids for example in training.examples]]
    data.fingerprint["validation"] = data.validation.fingerprint if data.validation else {"rows": 0}
    return data


def _sources(data: Data | None) -> list[Data]:
    """A list of rows is one set; a list of paths, frames or lists is several."""
    if data is None:
        return []
    if not isinstance(data, list | tuple):
        return [data]
    return [data] if any(map(_is_row, data)) else list(data)


def _is_row(item: object) -> bool:
    if isinstance(item, list):
        return bool(item) and not isinstance(item[0], Mapping | tuple | list)
    return isinstance(item, Mapping | tuple)


def validation_manifest(examples: Sequence[Example]) -> bytes | None:
    """JSON Lines that `export` verifies on. Audio that is not in files cannot be pointed to."""
    lines = []
    for example in examples:
        row: dict[str, Any] = {}
        if isinstance(clip := example.audio, FileClip):
            row = {"audio": clip.path, "start": clip.start, "end": clip.end, "channel": clip.channel}
        elif clip is not None:
            return None
        names = ("text", "pair", "label", "speaker", "language", "task", "labelled_by")
        row |= {name: getattr(example, name) for name in names}
        lines.append(json.dumps({name: value for name, value in row.items() if value is not None}) + "\n")
    return "".join(lines).encode()
