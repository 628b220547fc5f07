"""The training loop: steps, validation, saving and stopping."""

import itertools
import math
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from eartune.data.plan import dealt
from eartune.errors import DataError, RunError, RunInterrupted
from eartune.families.family import Family
from eartune.families.learner import Item, KeepsState, Recipe
from eartune.models.devices import attention_for_any_shape
from eartune.options import RunOptions, TrainSettings
from eartune.progress import Advance, note, task, warn
from eartune.training import health
from eartune.training.allocator import freed_memory
from eartune.training.checkpoints import KEPT, Checkpoints, State
from eartune.training.exchange import Exchange, Replicated, held
from eartune.training.frozen import FrozenCache
from eartune.training.learner_state import refresh_state, restore_state, state_of
from eartune.training.lost import Lost
from eartune.training.metrics import MetricsLog
from eartune.training.objective import Objective
from eartune.training.optimizer import Optimizer, rate_at
from eartune.training.prefetch import Prefetched, prefetch
from eartune.training.processes import Processes, connected
from eartune.training.run_folder import RunFolder
from eartune.training.sampler import Sampler
from eartune.training.signals import Abandoned, StopRequest
from eartune.training.sizing import Sizing, ValidationCost
from eartune.training.step import Step, StepResult
from eartune.training.trainable import Trainable
from eartune.writing.atomic import explained_write, staging

SAVE_EVERY_SECONDS = 300.0
LARGEST_SAVING_SHARE = 0.05  # of the time, where a checkpoint is slow to write
DIAGNOSE_EVERY = 10  # steps


@dataclass(frozen=True)
class Validation:
    error: float  # lower is better
    metrics: dict[str, float]
    headline: str
    predictions: Any = None  # kept for the best step, so that its weights need not decode the rows again


@dataclass
class Loop:
    trainable: Trainable
    objective: Objective
    sampler: Sampler
    cache: FrozenCache
    validate: Callable[[int], Validation] | None
    settings: TrainSettings  # resolved
    options: RunOptions
    recipe: Recipe
    steps: int
    folder: RunFolder
    processes: Processes
    lost: Lost
    validation_cost: ValidationCost | None

    def __post_init__(self) -> None:
        self.family: Family = self.trainable.family
        self.checkpoints = Checkpoints(self.folder.checkpoints)
        self.stop = StopRequest(alone=self.processes.size == 1)
        self.state = State()
        # Both are of `state.best_step`, which alone decides which step is the best.
        self.best: dict[str, Tensor] = {}  # empty while the current weights are the best
        self.best_validation: Validation | None = None  # None if that came before this launch
        self.log: MetricsLog | None = None
        self._saved: tuple[int, int] = (0, 0)  # the step, and how many validations it knew of
        self._save_due = math.inf
        self._recent_loss = math.nan

    def run(self, resume_step: int) -> State:
        """Train from the checkpoint of `resume_step`, or from the start, and leave the best weights in the model."""
        self._begin(resume_step)
        try:
            with (
                self.stop.listening(),
                freed_memory(self.family.device, is_kept=not self.exchange.is_sharded),
                attention_for_any_shape(),
                connected(),
            ):
                try:
                    self._train()
                except Abandoned:
                    self._stop_for(self.stop.signal)
                except DataError as error:
                    self._save()
                    skip = "" if self.settings.skip_bad else " With --skip-bad it goes on without bad rows."
                    raise RunError(
                        f"{error}\nThe run is saved at step {self.state.step}. Mend that, and the same command "
                        f"resumes.{skip}"
                    ) from error
                self._save()
                if signal := max(self.processes.gather(self.stop.signal)):  # it came during the last save
                    self._stop_for(signal)
        finally:
            self.family.network.eval()
            if self.log:
                self.log.close()
        with torch.no_grad():
            for name, weights in self.best.items():
                held(self.exchange.parameters[name]).copy_(held(weights))
        self.best = {}
        del self.optimizer  # before the whole model needs its room
        with connected():
            self.exchange.finish()
        self.processes.on_main(self.cache.clear)
        return self.state

    def _begin(self, step: int) -> None:
        processes = self.processes
        if step:
            processes.on_all(lambda: self._restore_state(step))
        else:
            processes.on_main(self._try_saving)
            refresh_state(self.family.learner, 0, processes)
        sizing = Sizing(
            self.trainable, self.sampler, processes, self.options, self.steps, self.validation_cost
        )
        sizing.fit(self.state)
        self.exchange = self._choose_exchange()
        self.sampler.whole_model = self.exchange.whole
        self.optimizer = Optimizer(self.exchange.parameters, self.recipe)
        if step:
            processes.on_all(lambda: self._restore_tensors(step))
        self.processes.on_main(self._open_log)
        self._saved = (step, len(self.state.validations))
        self._save_due = time.monotonic() + SAVE_EVERY_SECONDS

    def _choose_exchange(self) -> Exchange:
        parameters = self.trainable.parameters
        if self.processes.size == 1:
            if self.options.shard:
                note("--shard changes nothing for one process. Start several with torchrun.")
            return Exchange(parameters)
        if not self.options.shard:
            return Replicated(parameters)
        from eartune.training.sharding import Sharded

        return Sharded(parameters, self.family.network, self.processes)

    def _restore_state(self, step: int) -> None:
        self.state = self.checkpoints.state(step)
        restore_state(self.family.learner, self.checkpoints.tensors(step, "learner"))

    def _restore_tensors(self, step: int) -> None:
        parameters = self.exchange.parameters
        misfit = RunError(
            "The checkpoint's weights do not fit the model. The base model, or the version of transformers, "
            "has changed since the run began (run.json has the versions). Restore it, or use a new --out."
        )

        def weights(name: str, like: Tensor) -> Tensor:
            if name not in parameters or parameters[name].shape != like.shape:
                raise misfit
            return parameters[name].detach()

        if self.checkpoints.tensors(step, "weights", weights).keys() != parameters.keys():
            raise misfit
        self.checkpoints.tensors(step, "optimizer", self.optimizer.place_for)
        self.best = self.checkpoints.tensors(step, "best", lambda name, _: _snapshot(parameters[name]))

    def _try_saving(self) -> None:
        with explained_write(self.folder.model), staging(self.folder.model, "trial") as trial:
            self.family.save(trial)
            free = shutil.disk_usage(trial).free
        checkpoint = 4 * self.trainable.count * (4 if self.validate else 3)
        if free < (KEPT + 1) * checkpoint:
            shortage = (
                f"Checkpoints need up to {(KEPT + 1) * checkpoint / 1e9:.2f} GB in {self.folder.path}, and "
                f"{free / 1e9:.2f} GB of disk space is free. Free some, choose another --out, or use --lora."
            )
            if free < checkpoint:
                raise RunError(shortage)
            warn(shortage)

    def _open_log(self) -> None:
        self.log = MetricsLog(
            self.folder.metrics, self.state.metrics_bytes, self.state.step, self.options.tensorboard
        )

    def _train(self) -> None:
        state, processes = self.state, self.processes
        step = Step(
            self.family, self.objective, self.optimizer, self.exchange, processes, state, self.settings.seed
        )
        self._validate_if_due(None)
        if self._is_finished():
            self._explain_early_stop()
            return
        self.family.network.train()
        began = time.perf_counter()
        if repeated := self.sampler.repeated_units(self.steps):
            with self.exchange.whole(), self.stop.abandonable():
                self.cache.fill(self.family, repeated, self.options.cache_gb, processes)
        state.train_seconds += time.perf_counter() - began

        updates = itertools.islice(self.sampler.updates(state.step), self.steps - state.step)
        ahead = prefetch(
            updates,
            lambda units: dealt(units, processes.size)[processes.rank],
            self.cache.__contains__,
        )
        with closing(ahead), task("Training", self.steps, state.step) as advance:
            while not self._is_finished():
                epoch = self._take(step, ahead.__next__, advance)
                self._validate_if_due(epoch)
                by_steps = self.options.save_every and state.step % self.options.save_every == 0
                due = [self.stop.signal, bool(by_steps) or time.monotonic() >= self._save_due]
                signal, save = map(max, zip(*processes.gather(due), strict=True))
                if signal:
                    self._stop_for(signal)
                if save:
                    self._save()
        self._explain_early_stop()

    def _take(self, step: Step, fetch: Callable[[], Prefetched], advance: Advance) -> float:
        state = self.state
        began = time.perf_counter() - self.sampler.labelling_seconds
        pending = fetch()
        began += self.sampler.labelling_seconds
        update, waited = pending.update, time.perf_counter() - began
        if not self.best and state.best_step == state.step:
            self.best = {name: _snapshot(each) for name, each in self.exchange.parameters.items()}

        learner = self.family.learner
        if state.step and isinstance(learner, KeepsState) and learner.is_stale(state.step):
            with self.exchange.whole():
                refresh_state(learner, state.step, self.processes)

        def items() -> list[Item]:
            nonlocal waited
            asked = time.perf_counter()
            loaded = self.lost.loaded(pending.items)
            waited += time.perf_counter() - asked
            return loaded

        assert self.settings.lr is not None
        rate = rate_at(update.step, self.steps, self.settings.lr, self.recipe.warmup_share)
        outcome = step.take(update.step, update.units, items, rate)
        totals, seconds = outcome.totals, time.perf_counter() - began
        audio, real = (
            sum(getattr(unit, size) for unit in update.units) for size in ("audio_seconds", "length")
        )
        state.step = update.step
        state.train_seconds += seconds
        state.audio_seconds += audio
        state.real_size += real
        state.padded_size += totals.padded

        loss = totals.loss / max(totals.count, 1e-9)
        shares = {name: part / whole for name, (part, whole) in totals.shares.items() if whole}
        self._record(
            "update",
            epoch=round(update.epoch, 4),
            loss=loss,
            lr=rate,
            gradient_norm=outcome.gradient_norm,
            rows=sum(len(unit.examples) for unit in update.units),
            audio_seconds=audio,
            padding=max(0.0, 1 - real / (totals.padded or real)),
            seconds=seconds,
            wait_seconds=waited,
            skipped=math.isnan(outcome.gradient_norm),
            **shares,
        )
        if math.isnan(outcome.gradient_norm):
            culprits = [name for names in self.processes.gather(step.culprits(items())) for name in names]
            everyone = health.name_rows([example for unit in update.units for example in unit.examples])
            self._skip(outcome, ", ".join(culprits[: health.NAMED_ROWS]) or everyone)
        else:
            self._recent_loss = (
                loss if math.isnan(self._recent_loss) else 0.8 * self._recent_loss + 0.2 * loss
            )
            self._watch(shares)
        pace = f"{state.audio_seconds / state.train_seconds:.0f} s of audio/s" if audio else ""
        advance(1, f"loss {self._recent_loss:.3f}  {pace}".strip())
        state.train_seconds += time.perf_counter() - began - seconds  # logging is part of the loop
        return update.epoch

    def _skip(self, outcome: StepResult, rows: str) -> None:
        state, lr = self.state, self.settings.lr or 0.0
        state.skipped_steps.append(state.step)
        what = "gradient" if math.isfinite(outcome.totals.loss) else "loss"
        warn(f"Step {state.step} had a non-finite {what} and is skipped. Its rows: {rows}.")
        if health.has_diverged(state.skipped_steps):
            precision = " or --precision fp32" if self.family.network.autocast_dtype else ""
            raise RunError(
                f"The run is stopped: the {what} was not finite at steps "
                f"{', '.join(map(str, state.skipped_steps[-health.SKIPS_ALLOWED - 1 :]))}, last on {rows}.\n"
                f"If the same rows are named each time, mend or remove them. Otherwise the run has diverged: "
                f"start again in a new --out with --lr {lr / 10:.0e}{precision}."
            )

    def _watch(self, shares: dict[str, float]) -> None:
        state = self.state
        for name, share in shares.items():
            state.shares.setdefault(name, []).append(round(share, 4))
        if state.shares and (state.step % DIAGNOSE_EVERY == 0 or state.step == self.steps):
            self._find("family", self.family.learner.diagnose(state.shares, self.steps))

    def _find(self, kind: str, diagnosis: str | None) -> None:
        """Say a diagnosis once, and withdraw it if the run recovers."""
        if diagnosis is None:
            self.state.findings.pop(kind, None)
            return
        if kind not in self.state.findings:
            warn(diagnosis)
        self.state.findings[kind] = diagnosis

    def _validate_if_due(self, epoch: float | None) -> None:
        state, settings = self.state, self.settings
        is_due = state.step == self.steps or state.step % (settings.eval_every or self.steps) == 0
        is_done = state.step == (state.validations[-1][0] if state.validations else 0)
        if self.validate is None or not is_due or is_done:
            return
        # Several processes cannot leave a validation half done, and it may outlast a launcher's patience.
        if signal := max(self.processes.gather(self.stop.signal)):
            self._stop_for(signal)
        self.family.network.eval()
        with self.exchange.whole(), self.stop.abandonable():
            validation = self.validate(state.step)
        self.family.network.train()
        state.validations.append([state.step, validation.error])
        if is_best := state.best_step == state.step:
            self.best, self.best_validation = {}, validation
        self._record("validation", epoch=epoch, error=validation.error, **validation.metrics)
        note(
            f"Step {state.step}: validation {validation.headline}" + (", the best so far" if is_best else "")
        )
        errors = [error for _, error in state.validations]
        self._find("worsening", health.diagnose_worsening(errors, settings.lr or 0.0))

    def _explain_early_stop(self) -> None:
        if self.state.step < self.steps:
            note(
                f"Stopping early at step {self.state.step}: {self.settings.patience} validation(s) in a "
                "row brought no gain. A larger --patience would go on."
            )

    def _is_finished(self) -> bool:
        patience, errors = self.settings.patience, [error for _, error in self.state.validations]
        is_stale = bool(patience and errors and health.validations_without_gain(errors) >= patience)
        return self.state.step >= self.steps or is_stale

    def _record(self, event: str, **figures: object) -> None:
        if self.log:
            self.log.write(event, self.state.step, **figures)

    def _save(self) -> None:
        if (progress := (self.state.step, len(self.state.validations))) != self._saved:
            began = time.monotonic()
            self.state.metrics_bytes = self.log.size if self.log else 0
            parts = {"weights": self.exchange.parameters, "optimizer": self.optimizer.tensors()}
            optional = {"best": self.best, "learner": state_of(self.family.learner)}
            parts |= {name: tensors for name, tensors in optional.items() if tensors}
            self.checkpoints.save(self.state, parts, self._saved[0], self.processes, self.exchange.is_sharded)
            now = time.monotonic()
            self._saved = progress
            self._save_due = now + max(SAVE_EVERY_SECONDS, (now - began) / LARGEST_SAVING_SHARE)

    def _stop_for(self, signal: int) -> None:
        self._save()
        raise RunInterrupted(
            f"Stopped and saved at step {self.state.step}. The same command resumes.", signal
        )


def _snapshot(weights: Tensor) -> Tensor:
    return weights.detach().to("cpu", copy=True)
