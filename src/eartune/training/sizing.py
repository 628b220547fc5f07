"""Before the first update: fitting a run's micro-batches to its devices."""

import math
import os
from dataclasses import dataclass

from eartune.options import RunOptions
from eartune.progress import note
from eartune.training.checkpoints import State
from eartune.training.memory import MemoryPlan, hardware, plan_memory
from eartune.training.objective import Objective
from eartune.training.processes import Processes
from eartune.training.sampler import Sampler
from eartune.training.trainable import Trainable


@dataclass(frozen=True)
class Sizing:
    trainable: Trainable
    sampler: Sampler
    objective: Objective
    processes: Processes
    options: RunOptions
    steps: int

    def fit(self, state: State) -> None:
        """The same in every process. The model is whole, and there are no gradients or optimiser state yet."""
        plans = [MemoryPlan(**own) for own in self.processes.on_all(lambda: vars(self._plan()))]
        sized_for = self.processes.on_main(lambda: hardware(self.trainable.family))
        if state.sized_for != sized_for:
            state.sized_for, state.budget, state.recompute = sized_for, None, False
        state.budget = min(state.budget or math.inf, *(plan.budget for plan in plans))
        if any(plan.recompute for plan in plans) and not state.recompute:
            state.recompute = True
            note(
                "Memory is short for the longest row, so gradient checkpointing is on, which is about a third slower."
            )

    def _plan(self) -> MemoryPlan:
        sampler = self.sampler
        extents = [unit.extent for update in sampler.plan(sampler.examples[:2000], 0) for unit in update]
        longest = max(*extents, sampler.longest())
        sharers = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        return plan_memory(self.trainable.family, self.trainable.count, min(extents), longest, sharers)
