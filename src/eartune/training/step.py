"""One update: the same however it is split over micro-batches and processes."""

import gc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eartune.data.plan import Unit, dealt, micro_batches
from eartune.errors import EartuneError, RunError
from eartune.families.family import Family
from eartune.families.learner import Item, Loss
from eartune.models.devices import is_out_of_memory
from eartune.progress import note
from eartune.training.checkpoints import State
from eartune.training.exchange import Exchange, held
from eartune.training.health import name_rows
from eartune.training.memory import SMALLER_MODEL
from eartune.training.objective import Objective
from eartune.training.optimizer import Optimizer
from eartune.training.processes import Processes

MAX_GRADIENT_NORM = 1.0
# float16 needs the loss scaled into its range. The loss is a sum, so the scale is lower than is usual.
FIRST_LOSS_SCALE, LOWEST_LOSS_SCALE, HIGHEST_LOSS_SCALE = 2.0**7, 2.0**-10, 2.0**14
SCALE_GROWS_EVERY = 200  # steps


@dataclass
class LossTotals:
    loss: float = 0.0  # summed
    count: float = 0.0
    padded: float = 0.0
    shares: dict[str, list[float]] = field(default_factory=dict)  # each a part and a whole

    def add(self, loss: float, count: float, padded: float, shares: dict[str, Sequence[float]]) -> None:
        self.loss, self.count, self.padded = self.loss + loss, self.count + count, self.padded + padded
        for name, (part, whole) in shares.items():
            so_far = self.shares.get(name, (0.0, 0.0))
            self.shares[name] = [so_far[0] + float(part), so_far[1] + float(whole)]


@dataclass(frozen=True)
class StepResult:
    totals: LossTotals  # over all processes
    gradient_norm: float  # not finite if the update was skipped


@dataclass
class _Attempt:
    """One process's try at its share of an update."""

    losses: list[Loss] = field(default_factory=list)
    padded: float = 0.0
    error: EartuneError | None = None
    too_large: list[Unit] | None = None  # the micro-batch that ran out of memory


@dataclass
class Step:
    family: Family
    objective: Objective
    optimizer: Optimizer
    exchange: Exchange
    processes: Processes
    state: State
    seed: int

    def __post_init__(self) -> None:
        family, optimizer, state = self.family, self.optimizer, self.state
        self.parameters = list(optimizer.parameters.values())
        self.scales_loss = family.network.autocast_dtype == torch.float16
        if not self.scales_loss:
            state.loss_scale = 1.0
        elif state.step == 0:
            state.loss_scale = FIRST_LOSS_SCALE
        if state.recompute:
            family.network.enable_gradient_checkpointing()

    def take(
        self, number: int, units: Sequence[Unit], items: Callable[[], Sequence[Item]], rate: float
    ) -> StepResult:
        """`units` are the whole update's, and `items` loads this process's share of them."""
        state, processes, scale_before = self.state, self.processes, self.state.loss_scale
        while True:
            outcomes = processes.on_all(partial(self._outcome, self._attempt(number, units, items)))
            if too_large := [own["too_large"] for own in outcomes if "too_large" in own]:
                self._make_room(*min(too_large, key=math.prod))
                continue
            totals = LossTotals()
            for own in outcomes:
                totals.add(**own["totals"])
            divisor = max(totals.count, 1e-9) * state.loss_scale / processes.size
            norm = self.exchange.norm([own["norm"] for own in outcomes]) / divisor
            overflowed = self.scales_loss and math.isfinite(totals.loss) and not math.isfinite(norm)
            if not overflowed or state.loss_scale <= LOWEST_LOSS_SCALE:
                break
            state.loss_scale /= 4  # and the update is redone, where torch's own scaler would drop it

        if not math.isfinite(totals.loss + norm):
            state.loss_scale, norm = scale_before, math.nan
        elif gradients := self._gradients():
            # Averaging, unscaling and clipping in one pass over the gradients.
            torch._foreach_mul_(gradients, min(1.0, MAX_GRADIENT_NORM / (norm + 1e-6)) / divisor)
            self._apply(rate)
            if self.scales_loss and number % SCALE_GROWS_EVERY == 0:
                state.loss_scale = min(state.loss_scale * 2, HIGHEST_LOSS_SCALE)
        self.optimizer.clear_gradients()
        return StepResult(totals, norm)

    def _apply(self, rate: float) -> None:
        try:
            self.optimizer.step(rate)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise RunError(
                f"The optimiser's state does not fit in {self.family.device}. {SMALLER_MODEL}"
            ) from None

    def _gradients(self) -> list[Tensor]:
        return [held(parameter.grad) for parameter in self.parameters if parameter.grad is not None]

    def _passes(self, units: Sequence[Unit]) -> list[list[Unit]]:
        """This process's micro-batches, after as many empty ones as give every process the same number."""
        budget = self.state.budget
        assert budget is not None
        everyones = [
            [batch for group in self.objective.groups(share) for batch in micro_batches(group, budget)]
            for share in dealt(units, self.processes.size)
        ]
        own = everyones[self.processes.rank]
        return [[]] * (max(map(len, everyones)) - len(own)) + own

    def _attempt(self, number: int, units: Sequence[Unit], items: Callable[[], Sequence[Item]]) -> _Attempt:
        """Whatever goes wrong here, this process goes through all passes, since the others wait for it in them."""
        attempt, loaded = _Attempt(), {}
        try:
            loaded = {id(item.unit): item for item in items()}
        except EartuneError as error:
            attempt.error = error
        self.optimizer.clear_gradients()
        self._seed(number)
        passes = self._passes(units)
        for place, planned in enumerate(passes, 1):
            batch = [
                loaded[id(unit)] for unit in planned if id(unit) in loaded
            ]  # not if its recording is lost
            if not self.exchange.learn(partial(self._forward, batch, attempt), place == len(passes)):
                attempt.too_large = planned
        return attempt

    def _forward(self, items: Sequence[Item], attempt: _Attempt) -> Tensor | None:
        if not items or attempt.error or attempt.too_large:
            return None
        try:
            loss = self.objective.loss(items)
        except EartuneError as error:
            attempt.error = error
            return None
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            attempt.too_large = [item.unit for item in items]
            return None
        attempt.losses.append(Loss(loss.total.detach(), loss.count, loss.shares))
        attempt.padded += items[0].unit.extent * len(items)
        return loss.total * self.state.loss_scale if loss.total.requires_grad else None

    def _outcome(self, attempt: _Attempt) -> dict[str, Any]:
        if attempt.error:
            raise attempt.error
        if units := attempt.too_large:
            if len(units) == 1 and self.state.recompute:
                raise self._never_fits(units[0])
            return {"too_large": (len(units), units[0].extent)}
        figures: list[float | Tensor] = [torch.nn.utils.get_total_norm(self._gradients())]
        for loss in attempt.losses:
            figures += [loss.total, loss.count, *(each for pair in loss.shares.values() for each in pair)]
        values, totals = iter(_read_at_once(figures, self.family.device)), LossTotals(padded=attempt.padded)
        norm = next(values)
        for loss in attempt.losses:
            totals.add(
                next(values), next(values), 0.0, {name: (next(values), next(values)) for name in loss.shares}
            )
        return {"totals": vars(totals), "norm": norm}

    def _seed(self, number: int) -> None:
        seed = int(np.random.SeedSequence([self.seed, number, self.processes.rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.family.device.type != "cpu":
            torch.get_device_module(self.family.device).manual_seed(seed)

    def _make_room(self, rows: int, extent: float) -> None:
        self.optimizer.clear_gradients()
        gc.collect()
        if self.family.device.type == "cuda":
            torch.cuda.empty_cache()
        if rows > 1:
            self.state.budget = min(self.state.budget or math.inf, extent * math.ceil(rows / 2))
            note(f"Out of memory on {rows} rows at once. The same update is redone in smaller parts.")
        else:
            self.state.recompute = True
            self.family.network.enable_gradient_checkpointing()
            note(
                "Out of memory on a single row. Gradient checkpointing is now on, which is about a third slower."
            )

    def _never_fits(self, unit: Unit) -> RunError:
        size = f"{unit.length:.1f} s" if unit.example.audio else f"{unit.length:.0f} tokens"
        shorten = "Cut it with `eartune segment`." if unit.example.audio else "Cut it with --max-length."
        return RunError(
            f"{name_rows(unit.examples)} ({size}) does not fit in the memory of {self.family.device}, "
            f"even alone and with gradient checkpointing. {shorten} {SMALLER_MODEL}"
        )

    def culprits(self, items: Sequence[Item]) -> list[str]:
        """The rows whose loss is not finite by itself."""
        with self.exchange.whole(), torch.no_grad():
            failing = [item for item in items if not math.isfinite(float(self.objective.loss([item]).total))]
        return [name_rows(item.unit.examples) for item in failing]


def _read_at_once(figures: Sequence[float | Tensor], device: torch.device) -> list[float]:
    """The one time in an update that the host waits for the device."""
    there = [each for each in figures if isinstance(each, Tensor) and each.device.type == device.type]
    values = torch.stack([each.float() for each in there]).tolist() if there else []
    read = dict(zip(map(id, there), values, strict=True))
    return [float(read.get(id(each), each)) for each in figures]
