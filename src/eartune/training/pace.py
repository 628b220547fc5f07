"""How long updates will take, from passes on this device that leave no trace in the run."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from eartune.data.plan import Unit, micro_batches
from eartune.families.learner import KeepsState
from eartune.families.network import Freezable
from eartune.models.devices import attention_for_any_shape
from eartune.training.allocator import freed_memory
from eartune.training.prefetch import load_item
from eartune.training.trainable import Trainable

TRIAL_SHARE = 0.04  # of the work that is being timed
MOST_TRIALS = 3
OPTIMIZER_PASSES = 10  # how often clipping and AdamW read or write as much as the weights
STATE_STEPS = 64  # over which a learner's refreshes are counted


class Pace(NamedTuple):
    """Of a mean update."""

    learning: float  # seconds
    encoding: float  # seconds more, where a frozen encoder's output is not cached
    encoded_bytes: float


@dataclass(frozen=True)
class Trial:
    trainable: Trainable
    budget: float

    def pace(self, updates: Sequence[Sequence[Unit]], steps: int) -> Pace:
        """`updates` are this process's shares of some, and `steps` says how much timing is worth."""
        network = self.trainable.family.network
        was_training, device = network.training, network.device
        with ExitStack() as stack:
            stack.enter_context(torch.random.fork_rng([device] * network.on_gpu, device_type=device.type))
            stack.enter_context(freed_memory(device, is_kept=True))
            stack.enter_context(attention_for_any_shape())
            stack.callback(network.train, was_training)
            for weight in self.trainable.parameters.values():
                stack.enter_context(weight.register_post_accumulate_grad_hook(_drop_gradient))
            network.train()
            chosen = _chosen(updates, steps * TRIAL_SHARE, network.on_gpu)
            if network.on_gpu:
                self._passes(chosen[:1])  # the first pass loads the kernels, and takes many times as long
            scale = sum(map(_extent, updates)) / len(updates) / sum(map(_extent, chosen))
            learning, encoding, encoded_bytes = (scale * each for each in self._passes(chosen))
            return Pace(learning + self._optimizing() + self._refreshing(steps), encoding, encoded_bytes)

    def _passes(self, updates: Sequence[Sequence[Unit]]) -> Pace:
        family = self.trainable.family
        network, learner = family.network, family.learner
        learning = encoding = encoded_bytes = 0.0
        for units in (batch for update in updates for batch in micro_batches(update, self.budget)):
            items, encoded = [load_item(unit) for unit in units], None
            began = self._clock()
            with network.autocast():
                batch = learner.collate(items, family.device)
                if network.encoder_frozen and isinstance(network, Freezable):
                    with torch.no_grad():
                        encoded = network.encode_frozen(batch)
                    encoded_bytes += sum(row.nbytes for row in encoded)
                    encoding, began = encoding + self._clock() - began, self._clock()
                total = learner.loss(batch, encoded).total
            if total.requires_grad:
                total.backward()
            learning += self._clock() - began
        return Pace(learning, encoding, encoded_bytes)

    @torch.no_grad()
    def _optimizing(self) -> float:
        weights = list(self.trainable.parameters.values())
        return OPTIMIZER_PASSES * min(
            self._timed(lambda: torch.nn.utils.get_total_norm(weights)) for _ in range(2)
        )

    def _refreshing(self, steps: int) -> float:
        learner = self.trainable.family.learner
        if not isinstance(learner, KeepsState):
            return 0.0
        share = sum(map(learner.is_stale, range(1, STATE_STEPS + 1))) / STATE_STEPS
        if share * steps * TRIAL_SHARE < 0.5:
            return 0.0
        state = learner.state()
        try:
            return share * self._timed(lambda: learner.refresh(1))
        finally:
            learner.restore(state)

    def _timed(self, work: Callable[[], object]) -> float:
        began = self._clock()
        work()
        return self._clock() - began

    def _clock(self) -> float:
        if (network := self.trainable.family.network).on_gpu:
            torch.accelerator.synchronize(network.device)
        return time.perf_counter()


def _chosen(updates: Sequence[Sequence[Unit]], worth: float, on_gpu: bool) -> list[Sequence[Unit]]:
    """About `worth` updates, spread over the lengths. A GPU takes hardly less time for a part of one."""
    by_length = sorted(updates, key=lambda update: _extent(update) / len(update))
    count = max(1, min(int(worth), MOST_TRIALS))
    chosen = [by_length[int((place + 0.5) * len(by_length) / count)] for place in range(count)]
    return chosen if on_gpu else [update[-math.ceil(worth * len(update)) :] for update in chosen]


def _extent(units: Sequence[Unit]) -> float:
    return sum(unit.extent for unit in units)


def _drop_gradient(weight: Tensor) -> None:
    weight.grad = None
