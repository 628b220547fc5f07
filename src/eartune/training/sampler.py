"""Which units each step trains on. Everything follows from the seed, the step and the data."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eartune.audio.augment import SPEEDS
from eartune.data.example import Example
from eartune.data.plan import Unit, plan_updates
from eartune.errors import DataError
from eartune.families.family import Family
from eartune.options import Seconds, TrainSettings


@dataclass(frozen=True)
class Update:
    step: int  # counted from 1
    epoch: float  # passes over the data when this update is done; for a stream, whole passes before it
    units: list[Unit]


@dataclass(frozen=True)
class Replay:
    """Each source goes round in its own order, and gives every update the same amount of audio."""

    sources: Sequence[Sequence[Example]]
    seconds: Seconds  # from each source, for each update

    def examples(self, step: int) -> list[Example]:
        chosen: list[Example] = []
        for source in filter(None, self.sources):
            lengths = np.array([example.seconds for example in source], float)
            starts, total = np.cumsum(lengths) - lengths, lengths.sum()
            share = min(self.seconds, total)
            chosen += itertools.compress(source, (starts - (step - 1) * share) % total < share)
        return chosen


def count_updates(examples: Sequence[Example], batch_size: int | None, batch_seconds: Seconds | None) -> int:
    """In one pass over these examples. It is the same in every epoch, whatever augmentation does."""
    if batch_size is not None:
        return math.ceil(len(examples) / batch_size)
    assert batch_seconds is not None
    seconds = sum(example.seconds or 0.0 for example in examples)
    return max(1, math.ceil(min(len(examples), seconds / batch_seconds - 1e-6)))


class Sampler:
    """Epochs over examples that are all known."""

    def __init__(
        self,
        family: Family,
        examples: Sequence[Example],
        settings: TrainSettings,
        replay: Replay | None = None,
    ) -> None:
        self.family, self.examples, self.settings = family, examples, settings
        self.replay = replay or Replay((), 0.0)
        self.labelling_seconds = 0.0  # of the time taken to give updates, what was no part of training
        self.whole_model: Callable[[], AbstractContextManager[None]] = nullcontext  # for what decodes rows
        self.is_speech = family.traits.modality == "speech"

    def updates(self, done: int) -> Iterator[Update]:
        """Without end, from the step after `done`."""
        per_epoch = self._count(self.examples)
        for epoch in itertools.count(done // per_epoch):
            for step, units in enumerate(self._epoch(epoch), epoch * per_epoch + 1):
                if step > done:
                    yield Update(step, step / per_epoch, units + self.replayed(step))

    def repeated_units(self, steps: int) -> list[Unit]:
        """The units that recur unchanged within `steps` steps, and so are worth encoding once."""
        if not self.family.network.encoder_frozen or steps <= self._count(self.examples):
            return []
        return [unit for update in self._fixed_plan for unit in update]

    def longest(self) -> float:
        return max(map(self.family.learner.length, itertools.chain(self.examples, *self.replay.sources)))

    def replayed(self, step: int) -> list[Unit]:
        learner = self.family.learner
        return learner.set_windows([Unit((row,), learner.length(row)) for row in self.replay.examples(step)])

    def _count(self, examples: Sequence[Example]) -> int:
        return count_updates(examples, self.settings.batch_size, self.settings.batch_seconds)

    @cached_property
    def _fixed_plan(self) -> list[list[Unit]]:
        return self.plan(self.examples, 0)

    def _epoch(self, epoch: int) -> list[list[Unit]]:
        if not self.family.network.encoder_frozen:
            return self.plan(self.examples, epoch)
        rng = np.random.default_rng([self.settings.seed, epoch, 1])
        units = [unit for update in self._fixed_plan for unit in update]
        if any(unit.window for unit in units):
            # Units that were given one window stay together, so that they still make one batch.
            return [self._fixed_plan[place] for place in rng.permutation(len(self._fixed_plan))]
        return plan_updates(units, len(self._fixed_plan), rng, by_seconds=self.is_speech)

    def plan(self, examples: Sequence[Example], number: int) -> list[list[Unit]]:
        family = self.family
        rng = np.random.default_rng([self.settings.seed, number])
        if self.is_speech and not self.settings.no_augment:
            units = []
            speeds, seeds = (
                rng.choice(SPEEDS, len(examples)).tolist(),
                rng.integers(1 << 31, size=len(examples)),
            )
            for example, drawn, seed in zip(examples, speeds, seeds.tolist(), strict=True):
                speed = drawn if drawn == 1.0 or family.learner.allows_speed(example, drawn) else 1.0
                units.append(Unit((example,), family.learner.length(example) / speed, speed, noise_seed=seed))
        else:
            units = [Unit((example,), family.learner.length(example)) for example in examples]
        updates = self._count(examples)
        dealt = plan_updates(
            family.learner.pack(units, rng, updates), updates, rng, by_seconds=self.is_speech
        )
        return [family.learner.set_windows(update) for update in dealt]


class StreamSampler(Sampler):
    """Passes over a stream, each buffer of which is planned like a small epoch."""

    def __init__(
        self,
        family: Family,
        first_buffer: Sequence[Example],
        settings: TrainSettings,
        replay: Replay | None,
        buffers: Callable[[], Iterator[Sequence[Example]]],
        relabel: Callable[[Sequence[Example]], Sequence[Example]],
    ) -> None:
        """`relabel` may be slow, so it is spared the buffers that a resumed run has done."""
        super().__init__(family, first_buffer, settings, replay)
        self.buffers, self.relabel = buffers, relabel

    def updates(self, done: int) -> Iterator[Update]:
        step = number = 0
        for passes in itertools.count():
            before_pass = step
            for examples in filter(None, self.buffers()):
                number += 1
                if step + (count := self._count(examples)) <= done:
                    step += count
                    continue
                began = time.perf_counter()
                with self.whole_model():
                    labelled = self.relabel(examples)
                self.labelling_seconds += time.perf_counter() - began
                for units in self.plan(labelled, number):
                    step += 1
                    if step > done:
                        yield Update(step, passes, units + self.replayed(step))
            if step == before_pass:
                raise DataError("The stream gave no usable rows when it was read again.")

    def repeated_units(self, steps: int) -> list[Unit]:
        return []
