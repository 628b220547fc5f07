"""Before the first update: fitting a run to its devices, and saying what it will take."""

import math
import os
import time
from dataclasses import dataclass
from functools import cached_property

from eartune.data.plan import dealt
from eartune.errors import DataError, RunError
from eartune.models.devices import is_out_of_memory
from eartune.options import RunOptions, Seconds
from eartune.progress import note
from eartune.report.wording import count, duration
from eartune.training import memory
from eartune.training.checkpoints import State
from eartune.training.footprint import Footprint
from eartune.training.memory import MemoryPlan, Workload, hardware, plan_memory
from eartune.training.pace import Trial
from eartune.training.processes import Processes
from eartune.training.remedies import gigabytes, refusal
from eartune.training.sampler import Sampler, count_updates
from eartune.training.trainable import Trainable

SAMPLED_ROWS = 2000
FORWARD_SHARE = 1 / 3  # of the time of a pass both ways


@dataclass(frozen=True)
class ValidationCost:
    extent: float  # of all its rows
    seconds: Seconds | None  # that the starting model took, if it could be scored


@dataclass(frozen=True)
class Sizing:
    trainable: Trainable
    sampler: Sampler
    processes: Processes
    options: RunOptions
    steps: int
    validation: ValidationCost | None

    def fit(self, state: State) -> None:
        """The same in every process. The model is whole, and there are no gradients or optimiser state yet."""
        processes, family = self.processes, self.trainable.family
        sized_for = processes.on_main(lambda: hardware(family))
        if state.sized_for != sized_for:
            state.sized_for, state.budget, state.recompute = sized_for, None, False
        footprint, room = self._measure()
        plans = [
            MemoryPlan(**own) for own in processes.on_all(lambda: vars(self._plan(footprint, room, state)))
        ]
        state.budget = min(state.budget or math.inf, *(plan.budget for plan in plans))
        if any(plan.recompute for plan in plans) and not state.recompute:
            state.recompute = True
            note(
                "Memory is short for the longest row, so gradient checkpointing is on, which is about a third slower."
            )
        activations = self._work.activations(footprint, MemoryPlan(state.budget, state.recompute))
        need = footprint.peak(activations)
        # Under --shard, a whole model may leave no room for a whole micro-batch.
        trial = Trial(self.trainable, state.budget if footprint.during_a_trial + activations <= room else 0.0)
        self.trainable.halve_frozen()
        if state.step < self.steps:
            began = time.perf_counter()
            figures = processes.on_all(lambda: (need, room, self._seconds(trial, state)))
            state.train_seconds += (
                time.perf_counter() - began
            )  # the trial warms up what the first update would
            needs, rooms, seconds = zip(*figures, strict=True)
            note(
                self._forecast(max(needs), min(rooms), None if None in seconds else max(seconds), state.step)
            )

    @cached_property
    def _work(self) -> Workload:
        sampler = self.sampler
        planned = sampler.plan(sampler.examples[:: len(sampler.examples) // SAMPLED_ROWS + 1], 0)
        updates = [units + sampler.replayed(step) for step, units in enumerate(planned, 1)]
        return Workload(updates, max(sampler.longest(), *(unit.extent for each in updates for unit in each)))

    def _measure(self) -> tuple[Footprint, float]:
        """With the bytes that this process can have in all, what it holds already included."""
        family, settings = self.trainable.family, self.trainable.settings
        sharers = 1 if family.on_gpu else int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        weights = sum(weight.nbytes for weight in family.model.parameters())
        held = max(memory.held_bytes(family.device), weights)
        footprint = Footprint(
            self.trainable,
            besides=held - weights,
            validates=self.validation is not None,
            lora=bool(settings.lora),
            freeze=family.network.encoder_frozen,
            half=family.network.autocast_dtype is not None,
            shard=self.options.shard,
            processes=self.processes.size,
        )
        return footprint, held + memory.available_bytes(family.device) / sharers

    def _plan(self, footprint: Footprint, room: float, state: State) -> MemoryPlan:
        if state.step < self.steps and self._work.least_bytes(footprint) > room:
            raise RunError(refusal(footprint, self._work, room, has_begun=state.step > 0))
        before = MemoryPlan(state.budget, state.recompute) if state.budget else None
        return plan_memory(footprint, self._work, room, before)

    def _seconds(self, trial: Trial, state: State) -> tuple[Seconds, Seconds] | None:
        """Of the remaining updates, and of one validation. None if the trial meets what a step knows to handle."""
        sampler, settings, size = self.sampler, self.trainable.settings, self.processes.size
        steps, shares = self.steps - state.step, [dealt(update, size)[0] for update in self._work.updates]
        per_epoch = count_updates(sampler.examples, settings.batch_size, settings.batch_seconds)
        is_cached = self.options.cache_gb and sampler.repeated_units(self.steps)
        if state.recompute:
            self.trainable.family.network.enable_gradient_checkpointing()
        try:
            pace = trial.pace(shares, min(steps, per_epoch) if is_cached else steps)
        except (DataError, RuntimeError, MemoryError) as error:
            if isinstance(error, DataError) or is_out_of_memory(error):
                return None
            raise
        encodings = float(steps)
        if is_cached:
            cached = min(1.0, self.options.cache_gb * 1e9 / (pace.encoded_bytes * size * per_epoch))
            encodings = cached * per_epoch + (1 - cached) * steps
        validating = 0.0
        if self.validation:
            extent = sum(unit.extent for update in self._work.updates for unit in update) / len(shares)
            forward = pace.encoding + FORWARD_SHARE * pace.learning
            validating = self.validation.seconds or forward * self.validation.extent / extent
        return steps * pace.learning + encodings * pace.encoding, validating

    def _forecast(self, need: float, room: float, seconds: list[Seconds] | None, done: int) -> str:
        device = self.trainable.family.device
        where = f"in each of {self.processes.size} processes" if self.processes.size > 1 else f"on {device}"
        text = f"Training needs about {gigabytes(need)} {where}, and {gigabytes(room)} is free for it."
        if seconds is None:
            return text
        (updating, validating), work = seconds, count(self.steps - done, "update")
        if self.validation:
            every = self.trainable.settings.eval_every or self.steps
            validations = math.ceil(self.steps / every) - done // every
            updating, work = (
                updating + validations * validating,
                f"{work} and {count(validations, 'validation')}",
            )
        return f"{text} {work} should take about {duration(max(updating, 2))}."
