"""One update: the same however it is split over micro-batches and processes."""

import gc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from eartune.data.plan import Unit, micro_batches
from eartune.errors import RunError
from eartune.families.family import Family
from eartune.families.learner import Item
from eartune.models.devices import is_out_of_memory
from eartune.progress import note
from eartune.training.checkpoints import State
from eartune.training.frozen import FrozenCache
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
class Step:
    family: Family
    objective: Objective
    optimizer: Optimizer
    cache: FrozenCache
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

    def take(self, number: int, items: Callable[[], Sequence[Item]], rate: float) -> StepResult:
        """`items` gives this process's share, and is called where a failure reaches every process."""
        state, scale_before = self.state, self.state.loss_scale
        while True:
            totals = LossTotals()
            for own in self.processes.on_all(lambda: vars(self._gradients(number, items()))):
                totals.add(**own)
            self.processes.all_reduce_gradients(self.parameters)
            gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
            divisor = max(totals.count, 1e-9) * state.loss_scale
            norm = float(torch.nn.utils.get_total_norm(gradients)) / divisor
            overflowed = self.scales_loss and math.isfinite(totals.loss) and not math.isfinite(norm)
            if not overflowed or state.loss_scale <= LOWEST_LOSS_SCALE:
                break
            state.loss_scale /= 4  # and the update is redone, where torch's own scaler would drop it

        if not math.isfinite(totals.loss + norm):
            state.loss_scale, norm = scale_before, math.nan
        elif gradients:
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

    def _gradients(self, number: int, items: Sequence[Item]) -> LossTotals:
        """Start again with smaller micro-batches for as long as memory runs out."""
        by_unit = {id(item.unit): item for item in items}
        # Cached and uncached units cannot share a batch.
        groups = [
            [item.unit for item in items if (item.unit in self.cache) == cached] for cached in (True, False)
        ]
        while True:
            assert self.state.budget is not None
            self.optimizer.clear_gradients()
            self._seed(number)
            totals, losses = LossTotals(), []
            for units in (batch for group in groups for batch in micro_batches(group, self.state.budget)):
                try:
                    loss = self.objective.loss([by_unit[id(unit)] for unit in units])
                    if loss.total.requires_grad:
                        (loss.total * self.state.loss_scale).backward()
                except (RuntimeError, MemoryError) as error:
                    if not is_out_of_memory(error):
                        raise
                    break
                losses.append(loss.total.detach().float())
                totals.add(0.0, float(loss.count), units[0].extent * len(units), dict(loss.shares))
            else:
                totals.loss = float(sum(losses))
                return totals
            loss = None  # type: ignore[assignment]  # its graph holds the memory
            self._make_room(units)

    def _seed(self, number: int) -> None:
        seed = int(np.random.SeedSequence([self.seed, number, self.processes.rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.family.device.type != "cpu":
            torch.get_device_module(self.family.device).manual_seed(seed)

    def _make_room(self, units: Sequence[Unit]) -> None:
        self.optimizer.clear_gradients()
        gc.collect()
        if self.family.device.type == "cuda":
            torch.cuda.empty_cache()
        if len(units) > 1:
            self.state.budget = units[0].extent * math.ceil(len(units) / 2)
            note(f"Out of memory on {len(units)} rows at once. The same update is redone in smaller parts.")
        elif not self.state.recompute:
            self.state.recompute = True
            self.family.network.enable_gradient_checkpointing()
            note(
                "Out of memory on a single row. Gradient checkpointing is now on, which is about a third slower."
            )
        else:
            size = f"{units[0].length:.1f} s" if units[0].example.audio else f"{units[0].length:.0f} tokens"
            shorten = (
                "Cut it with `eartune segment`." if units[0].example.audio else "Cut it with --max-length."
            )
            raise RunError(
                f"{name_rows(units[0].examples)} ({size}) does not fit in the memory of {self.family.device}, "
                f"even alone and with gradient checkpointing. {shorten} {SMALLER_MODEL}"
            )

    def culprits(self, items: Sequence[Item]) -> list[str]:
        """The rows whose loss is not finite by itself."""
        with torch.no_grad():
            failing = [item for item in items if not math.isfinite(float(self.objective.loss([item]).total))]
        return [name_rows(item.unit.examples) for item in failing]
