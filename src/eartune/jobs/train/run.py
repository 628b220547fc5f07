"""One run from its request to its result: begun, resumed, or found finished."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from eartune.data.corpus import Corpus
from eartune.data.read import read
from eartune.errors import ModelError, OptionError, RunError, import_extra
from eartune.families.family import Family
from eartune.families.learner import Recipe
from eartune.families.registry import load_family
from eartune.inference.assess import Assessment, compare
from eartune.jobs.reporting import write_run_report
from eartune.jobs.train.arguments import Request
from eartune.jobs.train.scorer import Decoded, Scorer, assessment, shuffled_error
from eartune.jobs.train.settings import (
    announce,
    as_before,
    differences,
    different_run,
    require_agreement,
    require_fitting,
    resolve,
)
from eartune.jobs.train.training_data import ScoredSet, TrainingData, gather_data, validation_manifest
from eartune.models.devices import is_out_of_memory, keep_few_kernels
from eartune.options import DEFAULT_SPEECH_MODEL, DEFAULT_TEXT_MODEL, LoadOptions, TrainSettings
from eartune.paths import expanded
from eartune.progress import note, warn
from eartune.results.train import Change, TrainResult
from eartune.runtimes.manifest import read_manifest
from eartune.training.atomic import explained_write, staged_folder, write_atomically
from eartune.training.checkpoints import Checkpoints
from eartune.training.frozen import DEFAULT_GB
from eartune.training.health import diagnose_ignored_audio
from eartune.training.loop import Loop, LoopConfig, Validation
from eartune.training.memory import SMALLER_MODEL
from eartune.training.processes import Processes
from eartune.training.run_folder import RunFolder
from eartune.training.sampler import Sampler, StreamSampler
from eartune.training.trainable import Trainable


def run_training(request: Request) -> TrainResult:
    if request.run.tensorboard:
        import_extra("tensorboard", "tensorboard")
    keep_few_kernels()
    processes = Processes.join(request.run.device)
    folder = RunFolder(expanded(request.run.out or ""))
    with processes.on_own_device(), ExitStack() as stack, torch.random.fork_rng(devices=[]):
        processes.on_main(lambda: stack.enter_context(folder.owned()))
        try:
            return _Run(request, folder, processes).finish()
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

    def __init__(self, request: Request, folder: RunFolder, processes: Processes) -> None:
        self.folder, self.processes = folder, processes
        self.record: dict[str, Any] | None = processes.on_main(folder.read)
        self.left_open = [name for name, value in asdict(request.settings).items() if value is None]
        # A run that failed before its first update must not stand in the way of the options that mend it.
        is_untrained = processes.on_main(folder.is_untrained)
        self.request = replace(
            request, settings=as_before(request.settings, None if is_untrained else self.record)
        )
        require_agreement(processes.on_all(self._load_and_resolve))
        if self.record and (changed := differences(self.record, self.settings, self.data.fingerprint)):
            if not is_untrained:
                raise different_run(folder.path, changed)
            processes.on_main(folder.forget)
        if is_untrained:
            self.record = None
        self.scorer = Scorer(folder.cache / "predictions", processes, self.settings.decoding())
        self.best_decoded: tuple[int, float, Decoded] | None = None  # its step, its error, and itself

    def _load_and_resolve(self) -> dict[str, Any]:
        """Load the model, check the data and resolve the settings. Gives what every process must find alike."""
        self.family, corpus = self._open()
        self.data = gather_data(corpus, self.family, self.request)
        self.settings, self.recipe, self.steps = resolve(self.family, self.data)
        return {"settings": asdict(self.settings), "fingerprint": self.data.fingerprint}

    def _open(self) -> tuple[Family, Corpus]:
        run, settings, corpus = self.request.run, self.request.settings, None
        if settings.model is None:
            if settings.decoder:
                raise OptionError(
                    "--decoder needs a speech encoder: add --model facebook/wav2vec2-base-960h."
                )
            corpus = read(run.data, self.request.reading)
            is_text = bool(corpus.examples) and corpus.examples[0].audio is None
            settings = replace(settings, model=DEFAULT_TEXT_MODEL if is_text else DEFAULT_SPEECH_MODEL)
            self.request = replace(self.request, settings=settings)
        assert settings.model is not None
        if read_manifest(Path(settings.model)):
            raise ModelError(
                f"{settings.model} is an export, which cannot be trained. Give the model it was made from."
            )
        if Path(settings.model).is_relative_to(self.folder.path.resolve()):
            raise OptionError("--model lies inside --out, and would be overwritten. Use another --out.")
        family = load_family(settings.model, self._load_options(joining=True), settings.seed)
        require_fitting(settings, family.traits.modality)
        return family, corpus or read(run.data, self.request.reading, modality=family.traits.modality)

    def _load_options(self, *, joining: bool) -> LoadOptions:
        run, settings = self.request.run, self.request.settings
        options = LoadOptions(str(self.processes.device), run.precision, run.trust_remote_code)
        if not joining:
            return options
        return replace(
            options, tokenizer=run.tokenizer, decoder=settings.decoder, length_adapter=settings.length_adapter
        )

    def finish(self) -> TrainResult:
        record, data = self.record or {}, self.data
        outcome: dict[str, Any] = record.get("outcome") or {}
        is_same_plan = (record.get("planned_steps"), record.get("settings", {}).get("patience")) == (
            self.steps,
            self.settings.patience,
        )
        is_finished = outcome and is_same_plan and self.processes.on_main(self.folder.model.is_dir)
        resumed_from = outcome["steps"] if is_finished else self._resume_step()
        if not is_finished:
            self._write_record(None)
        sets = [*filter(None, [data.validation]), *data.tests]
        befores = [self.scorer.before(self.family, rows) for rows in sets]

        if is_finished:
            note(
                f"The run in {self.folder.path} is finished, so nothing is trained. More --epochs would go on."
            )
            trained = cache(lambda: load_family(self.folder.model, self._load_options(joining=False)))
        else:
            outcome = self._train(resumed_from)
            trained = cache(lambda: self.family)
        afters = [self._after(rows, trained, outcome) for rows in sets]
        result = self._result(outcome, resumed_from, sets, befores, afters)
        if not is_finished or self.scorer.has_decoded or not self.processes.on_main(result.report.exists):
            self.processes.on_main(lambda: self._write_report(result, sets, befores, afters))
        if not is_finished:
            self._write_record(outcome)
        return result

    def _resume_step(self) -> int:
        if self.record is None:
            return 0
        checkpoints = Checkpoints(self.folder.checkpoints)
        step = self.processes.on_main(checkpoints.newest_whole)
        if step > self.steps:
            raise OptionError(
                f"The run in {self.folder.path} has taken {step:,} steps, and --epochs or --max-steps now asks for "
                f"{self.steps:,}. Ask for more, or use another --out."
            )
        if step:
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

    def _write_record(self, outcome: dict[str, Any] | None) -> None:
        settings = asdict(self.settings)
        record = {
            "settings": settings,
            "chosen_by_eartune": [name for name in self.left_open if settings[name] is not None],
            "options": self.request.stored_options(),
            "fingerprint": self.data.fingerprint,
            "planned_steps": self.steps,
            "outcome": outcome,
        }
        self.processes.on_main(lambda: self.folder.write(record))

    def _train(self, resume_step: int) -> dict[str, Any]:
        family, data, settings, run = self.family, self.data, self.settings, self.request.run
        torch.manual_seed(settings.seed)
        family.learner.prepare(data.examples, settings, self.steps)
        trainable = Trainable(family, settings)
        announce(family, settings, data, self.steps, trainable.count, self.processes.size)
        sampler = Sampler(family, data.examples, settings)
        spool = self.folder.spool / str(self.processes.rank)
        if data.stream:
            sampler = StreamSampler(family, data.examples, settings, partial(data.buffers, family, spool))
        cache_gb = DEFAULT_GB if run.cache_gb is None else run.cache_gb
        config = LoopConfig(settings, self.recipe, self.steps, run.save_every, cache_gb, run.tensorboard)
        validate = self._validate if data.validation else None
        state = Loop(trainable, sampler, config, self.folder, self.processes, validate).run(resume_step)
        trainable.merge()
        self.processes.on_main(self._write_model)
        return {
            "steps": state.step,
            "best_step": state.best_step or state.step,
            "train_seconds": state.train_seconds,
            "audio_seconds": state.audio_seconds,
            "padding": max(0.0, 1 - state.real_size / state.padded_size),
            "skipped": data.skipped,
            "skipped_updates": len(state.skipped_steps),
            "findings": list(state.findings.values()),
        }

    def _validate(self, step: int) -> Validation:
        assert self.data.validation is not None
        decoded = self.scorer.decode(self.family, self.data.validation)
        scores = assessment(self.data.validation, decoded).scores
        if self.best_decoded is None or scores.error <= self.best_decoded[1]:
            self.best_decoded = (step, scores.error, decoded)
        return Validation(scores.error, scores.metrics(), scores.headline())

    def _write_model(self) -> None:
        with staged_folder(self.folder.model) as staged:
            self.family.save(staged)
        for stale in self.scorer.folder.glob("after-*"):
            stale.unlink()
        if self.data.validation and (manifest := validation_manifest(self.data.validation.examples)):
            write_atomically(self.folder.path / "validation.jsonl", manifest)

    def _after(self, rows: ScoredSet, trained: Any, outcome: dict[str, Any]) -> Assessment:
        def decode() -> Decoded:
            if (
                rows is self.data.validation
                and self.best_decoded
                and self.best_decoded[0] == outcome["best_step"]
            ):
                return self.best_decoded[2]
            return self.scorer.decode(trained(), rows)

        return self.scorer.remembered("after", rows, decode)

    def _result(
        self,
        outcome: dict[str, Any],
        resumed_from: int,
        sets: list[ScoredSet],
        befores: list[Assessment | None],
        afters: list[Assessment],
    ) -> TrainResult:
        changes = [
            Change(rows.name, before.scores, after.scores, compare(after, before))
            if before
            else Change(rows.name, None, after.scores, None)
            for rows, before, after in zip(sets, befores, afters, strict=True)
        ]
        found, shuffled = [], None
        for change in changes:
            if change.before and change.after.error > change.before.error:
                found.append(_got_worse(change))
        validation = changes.pop(0) if self.data.validation else None
        if validation and self.family.learner.may_ignore_audio:
            shuffled = shuffled_error(self.family.traits, afters[0])
            if shuffled is not None and (
                ignored := diagnose_ignored_audio(validation.after.error, shuffled, self.settings.lr or 0)
            ):
                found.append(ignored)
        for finding in found:
            warn(finding)
        return TrainResult(
            **{**outcome, "findings": (*outcome["findings"], *found)},
            model=self.folder.model,
            report=self.folder.path / "report.html",
            resumed_from=resumed_from,
            before=validation.before if validation else None,
            after=validation.after if validation else None,
            difference=validation.difference if validation else None,
            shuffled_error=shuffled,
            tests=tuple(changes),
        )

    def _write_report(
        self,
        result: TrainResult,
        sets: list[ScoredSet],
        befores: list[Assessment | None],
        afters: list[Assessment],
    ) -> None:
        scored = [
            (rows.name, before, after) for rows, before, after in zip(sets, befores, afters, strict=True)
        ]
        _, before, after = scored.pop(0) if self.data.validation else (None, None, None)
        with explained_write(result.report):
            write_run_report(
                self.folder.path,
                base_model=self.settings.model or "",
                settings=asdict(self.settings),
                rows=len(self.data.examples),
                seconds=sum(example.seconds or 0.0 for example in self.data.examples),
                before=before,
                after=after,
                tests=scored,
                findings=result.findings,
                card_folder=self.folder.model,
            )


def _got_worse(change: Change) -> str:
    assert change.before is not None and change.difference is not None
    doubt = "" if change.difference.verdict == "worse" else " With this little data, that may be chance."
    return (
        f"The model got worse on {change.data}: {change.before.headline()} before training, and "
        f"{change.after.headline()} after.{doubt} A lower --lr, fewer --epochs or --lora changes it less."
    )
