"""One run from its request to its result: begun, resumed, or found finished."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch

from eartune.data.read import read
from eartune.errors import ModelError, OptionError, RunError, import_extra
from eartune.families.family import Family
from eartune.families.learner import Recipe
from eartune.families.registry import load_family
from eartune.inference.scoring_rules import scoring_rules
from eartune.jobs.reporting import analyse, write_run_report
from eartune.jobs.train.findings import losses_kept, losses_on, unmeasured
from eartune.jobs.train.fitting import Fitting, NothingToHold
from eartune.jobs.train.moving import followed, model_checksums
from eartune.jobs.train.planned_rows import PlannedRows
from eartune.jobs.train.resuming import as_before, differences, different_run, require_agreement, upgraded
from eartune.jobs.train.run_rules import resumed_rules, stored_rules
from eartune.jobs.train.saved_model import damage_of
from eartune.jobs.train.scorer import Decoded, Scorer, assessment, scoring_options, shuffled_error
from eartune.jobs.train.settings import requested, resolve
from eartune.jobs.train.styling import Styler
from eartune.jobs.train.training_data import ScoredSet, TrainingData, gather_data, validation_manifest
from eartune.models.devices import is_out_of_memory, keep_few_kernels
from eartune.models.licence import licence_of
from eartune.options import (
    DEFAULT_SPEECH_MODEL,
    DEFAULT_TEXT_MODEL,
    DataOptions,
    LoadOptions,
    RunOptions,
    TrainSettings,
)
from eartune.options.config import stored_options
from eartune.options.scoring import ScoringOptions
from eartune.paths import expanded
from eartune.progress import note, warn
from eartune.report.analysis import Analysis, Training
from eartune.report.wording import distinct_names
from eartune.results.train import Change, Kept, TrainResult
from eartune.runtimes.manifest import read_manifest
from eartune.training.checkpoints import Checkpoints
from eartune.training.health import diagnose_ignored_audio
from eartune.training.lost import Lost
from eartune.training.memory import SMALLER_MODEL
from eartune.training.processes import Processes
from eartune.training.run_folder import STAMPS, RunFolder
from eartune.writing.output import Output

_TURN = threading.RLock()


@contextmanager
def _in_turn() -> Iterator[None]:
    """Dropout and new weights draw on torch's one generator, so runs side by side would change each other."""
    if not _TURN.acquire(blocking=False):
        note(
            "Another thread is training, so this run waits for it. Runs in separate processes need not wait."
        )
        _TURN.acquire()
    try:
        yield
    finally:
        _TURN.release()


@_in_turn()
def run_training(run: RunOptions, given: dict[str, Any]) -> TrainResult:
    """`given` holds the options of the call and of its config file."""
    if run.tensorboard:
        import_extra("tensorboard", "tensorboard")
    if run.shard and torch.__version__ < "2.13":
        raise OptionError(f"--shard needs torch 2.13 or newer, and this is {torch.__version__}.")
    keep_few_kernels()
    processes = Processes.join(given.get("device"))
    folder = RunFolder(expanded(run.out or ""))
    with processes.on_own_device(), ExitStack() as stack, torch.random.fork_rng(devices=[]):
        processes.on_main(lambda: stack.enter_context(folder.owned()))
        try:
            return _Run(run, given, folder, processes).finish()
        except (RuntimeError, MemoryError) as error:  # outside a step, where there is no batch to split
            if not is_out_of_memory(error):
                raise
            raise RunError(
                f"The run does not fit in the memory of {processes.device}. {SMALLER_MODEL}"
            ) from error


class _Run:
    family: Family
    data: TrainingData
    settings: TrainSettings
    recipe: Recipe
    steps: int
    can_forget: bool  # the starting model already does the task

    def __init__(
        self, run: RunOptions, given: dict[str, Any], folder: RunFolder, processes: Processes
    ) -> None:
        self.run, self.given, self.folder, self.processes = run, given, folder, processes
        self.record: dict[str, Any] | None = processes.on_main(folder.read)
        self.record = self.record and upgraded(self.record)
        # A run that failed before its first update must not stand in the way of the options that mend it.
        is_untrained = processes.on_main(folder.is_untrained)
        asked = as_before(given, self.record) if self.record and not is_untrained else dict(given)
        rules, changed = scoring_rules(given), list[str]()
        if self.record and not is_untrained:
            rules, changed = resumed_rules(rules, given, self.record)
        fingerprint = self.record["fingerprint"] if self.record and not is_untrained else {}
        self.planned = PlannedRows(folder.rows, fingerprint if asked.get("skip_bad") else {})
        require_agreement(processes.on_all(lambda: self._load_and_resolve(asked)))
        if record := self.record:
            self.record = processes.on_main(lambda: followed(record, self.settings))
        if self.record and (
            changed := differences(self.record, self.settings, self.data.fingerprint) + changed
        ):
            if not is_untrained:
                raise different_run(folder.path, changed)
            processes.on_main(folder.forget)
        if is_untrained:
            self.record = None
        lost = Lost(processes, self.settings.skip_bad, len(self.data.examples), self.planned.lost)
        self.scorer = Scorer(
            folder.cache / "predictions", processes, scoring_options(self.settings.decoding()), rules, lost
        )
        self.decoded: Decoded | None = None  # the validation rows, if this launch made the model

    def _load_and_resolve(self, asked: dict[str, Any]) -> dict[str, Any]:
        """Load the model, check the data and resolve the settings. Gives what every process must find alike."""
        reading, corpus = DataOptions.from_keywords(asked), None
        if "model" not in asked:
            if "decoder" in asked:
                raise OptionError(
                    "--decoder needs a speech encoder: add --model facebook/wav2vec2-base-960h."
                )
            corpus = read(self.run.data, reading)
            is_text = bool(corpus.examples) and corpus.examples[0].audio is None
            asked["model"] = DEFAULT_TEXT_MODEL if is_text else DEFAULT_SPEECH_MODEL
        model, settings = asked["model"], requested(asked)
        if read_manifest(Path(model)):
            raise ModelError(
                f"{model} is an export, which cannot be trained. Give the model it was made from."
            )
        if Path(model).is_relative_to(self.folder.path.resolve()):
            raise OptionError("--model lies inside --out, and would be overwritten. Use another --out.")
        self.loading = LoadOptions.from_keywords(asked, device=str(self.processes.device))
        self.family = load_family(model, self.loading, settings.seed)
        for options in (settings, self.run, ScoringOptions.from_keywords(asked)):
            options.require_applicable(self.family.traits, "train")
        corpus = corpus or read(self.run.data, reading, modality=self.family.traits.modality)
        self.data = gather_data(
            corpus, self.family, settings, self.run, reading, self.planned, self.processes
        )
        self.settings, self.recipe, self.steps = resolve(self.family, self.data)
        tests = [rows.fingerprint for rows in self.data.tests]
        shared = asdict(self.settings) | {"shard": self.run.shard}
        return {"settings": shared, "fingerprint": [self.data.fingerprint, tests]}

    def finish(self) -> TrainResult:
        record, data = self.record or {}, self.data
        outcome: dict[str, Any] = record.get("outcome") or {}
        is_same_plan = record.get("planned_steps") == self.steps and all(
            record["settings"].get(name) == getattr(self.settings, name) for name in ("patience", "blend")
        )
        damage = self.processes.on_main(lambda: damage_of(self.folder.model)) if outcome else None
        is_finished = outcome and is_same_plan and not damage
        resumed_from = outcome["steps"] if is_finished else self._resume_step(damage)
        if not is_finished:
            self._write_record(None)
            self.processes.on_main(lambda: self.planned.write(is_new=self.record is None))
        self.can_forget = self.family.learner.can_score(data.examples)
        sets = [*filter(None, [data.validation]), *data.tests]
        befores = [self.scorer.before(self.family, rows) for rows in sets]

        if is_finished:
            note(
                f"The run in {self.folder.path} is finished, so nothing is trained. More --epochs would go on."
            )
            loading = replace(self.loading, tokenizer=None, decoder=None, length_adapter=False)
            trained = cache(lambda: load_family(self.folder.model, loading))
        else:
            outcome = self._train(resumed_from)
            trained = cache(lambda: self.family)
        names = ["validation"] * bool(data.validation) + distinct_names([rows.name for rows in data.tests])
        analyses = [
            self._analysis(name, rows, before, trained)
            for name, rows, before in zip(names, sets, befores, strict=True)
        ]
        changes = [
            Change(rows.name, each.other.scores if each.other else None, each.this.scores, each.difference)
            for rows, each in zip(sets, analyses, strict=True)
        ]
        result = self._result(outcome, resumed_from, changes, analyses)
        if not is_finished or self.scorer.has_decoded or not self.processes.on_main(result.report.exists):
            self.processes.on_main(lambda: self._write_report(result, analyses))
        if not is_finished:
            self._write_record(outcome)
        return result

    def _resume_step(self, damage: str | None) -> int:
        """`damage` is what is wrong with a finished run's model."""
        if self.record is None:
            return 0
        checkpoints = Checkpoints(self.folder.checkpoints)
        step = self.processes.on_main(checkpoints.newest_whole)
        if step > self.steps:
            raise OptionError(
                f"The run in {self.folder.path} has taken {step:,} steps, and --epochs or --max-steps now asks for "
                f"{self.steps:,}. Ask for more, or use another --out."
            )
        if damage and not step and self.folder.model.is_dir():
            raise RunError(
                f"{damage}, and the run has no whole checkpoint to make it again from. Restore the file from a "
                "copy, or train again with another --out."
            )
        if step:
            if damage:
                warn(f"{damage}, so the model is made again from the checkpoint.")
            note(f"Resuming from step {step:,}: {checkpoints.path(step)}")
            if (planned := self.record["planned_steps"]) != self.steps:
                note(f"The run was to take {planned:,} steps, and is now to take {self.steps:,}.")
        elif self.record.get("outcome") and self.folder.model.is_dir() and not checkpoints.steps():
            raise OptionError(
                f"The run in {self.folder.path} is finished and its checkpoints are gone, so it cannot go on. "
                f"Train its model further with --model {self.folder.path} and another --out."
            )
        else:
            note(f"The run in {self.folder.path} has no whole checkpoint, so it starts from its first step.")
        return step

    @cached_property
    def checksums(self) -> dict[str, str]:
        return self.processes.on_main(lambda: model_checksums(self.settings))

    def _write_record(self, outcome: dict[str, Any] | None) -> None:
        open_ended = {name for name, option in TrainSettings.declared.items() if option.default is None}
        # Also the settings that an older run had no say in, or its next launch would have to name them.
        left_open = open_ended.union((self.record or {}).get("chosen_by_eartune", ())) - self.given.keys()
        # A launch that left these out keeps the first one's, so that --config repeats the run.
        earlier = (self.record or {}).get("options", {})
        storable = {name: earlier.get(name) for name in ScoringOptions.declared} | self.given
        if callable(storable["normalizer"]):
            del storable["normalizer"]
        # Keys that the user has added stay.
        kept = {key: value for key, value in (self.record or {}).items() if key not in STAMPS}
        record = kept | {
            "settings": asdict(self.settings),
            "chosen_by_eartune": [name for name in self.settings.given() if name in left_open],
            "options": stored_options(storable),
            "scoring": stored_rules(self.scorer.rules),
            "fingerprint": self.data.fingerprint,
            "model_checksums": kept.get("model_checksums") or self.checksums,
            "folder": str(self.folder.path.resolve()),
            "planned_steps": self.steps,
            "outcome": outcome,
        }
        self.processes.on_main(lambda: self.folder.write(record))

    def _train(self, resume_step: int) -> dict[str, Any]:
        fitting = Fitting(
            self.family, self.data, self.settings, self.run, self.recipe, self.steps, self.folder, self.scorer
        )
        try:
            outcome, self.decoded = fitting.run(resume_step)
        except NothingToHold:  # which shows only once the model is prepared, and must leave the run as it was
            if record := self.record:
                self.processes.on_main(lambda: self.folder.write(record))
            raise
        self.processes.on_main(self._write_model)
        return outcome

    def _write_model(self) -> None:
        with Output(self.folder.model, "model").staged(marker="config.json") as staged:
            self.family.save(staged)
        for stale in self.scorer.folder.glob("after-*"):
            stale.unlink()
        if self.data.validation and (manifest := validation_manifest(self.data.validation.examples)):
            Output(self.folder.path, "model").write("validation.jsonl", manifest)

    def _analysis(
        self, name: str, rows: ScoredSet, before: Decoded | None, trained: Callable[[], Family]
    ) -> Analysis:
        scorer, is_validation = self.scorer, rows is self.data.validation
        known = self.decoded if is_validation else None
        after = scorer.remembered("after", rows, lambda: known or scorer.decode(trained(), rows))
        other = assessment(rows, before, scorer.rules, beside=after) if before else None
        this = assessment(rows, after, scorer.rules, beside=before)
        return analyse(name, this, other, chose_checkpoint=is_validation)

    def _result(
        self, outcome: dict[str, Any], resumed_from: int, changes: list[Change], analyses: Sequence[Analysis]
    ) -> TrainResult:
        blend, kept = outcome.get("blend", 0.0), tuple(map(Kept.of, outcome.get("kept", ())))
        could_keep = Styler(self.family, self.data.examples, self.settings).could_keep_more
        found = [
            finding
            for change, analysis in zip(changes, analyses, strict=True)
            for finding in losses_on(analysis, change.data, blend, could_keep)
        ] + [finding for each in kept for finding in losses_kept(each, blend, could_keep)]
        shuffled = None
        validation = changes.pop(0) if self.data.validation else None
        if validation and self.family.learner.may_ignore_audio:
            shuffled = shuffled_error(self.family.traits, analyses[0].this)
            if shuffled is not None and (
                ignored := diagnose_ignored_audio(validation.after.error, shuffled, self.settings.lr or 0)
            ):
                found.append(ignored)
        for finding in found:
            warn(finding)
        if remark := self._remark(kept):
            note(remark)
        return TrainResult(
            **{**outcome, "findings": (*outcome["findings"], *found), "kept": kept},
            model=self.folder.model,
            report=self.folder.path / "report.html",
            resumed_from=resumed_from,
            before=validation.before if validation else None,
            after=validation.after if validation else None,
            difference=validation.difference if validation else None,
            shuffled_error=shuffled,
            tests=tuple(changes),
        )

    def _remark(self, kept: Sequence[Kept]) -> str | None:
        is_measured = self.data.tests or any(each.drift is not None for each in kept)
        return unmeasured(bool(self.data.seconds)) if self.can_forget and not is_measured else None

    def _write_report(self, result: TrainResult, analyses: Sequence[Analysis]) -> None:
        data, folder, settings = self.data, self.folder, self.settings
        training = Training(
            len(data.examples),
            data.seconds,
            folder.metrics,
            result.best_step,
            result.findings,
            result.blend,
            result.kept,
            self._remark(result.kept),
            licence_of(settings.model or ""),
        )
        write_run_report(folder.path, settings.model or "", analyses, asdict(settings), training)
