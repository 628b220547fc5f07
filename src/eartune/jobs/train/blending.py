"""`--blend`: mixing the starting weights back into the trained ones, as far as validation allows.

A few hundred words cannot show half a point of error. The loss on them can, so it chooses, and decoding may veto.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import torch

from eartune.data.example import Example
from eartune.data.plan import Unit, micro_batches
from eartune.families.family import Family
from eartune.inference.assess import compare
from eartune.jobs.train.keeping import Keeping
from eartune.jobs.train.scorer import Decoded, Scorer, assessment
from eartune.jobs.train.training_data import ScoredSet
from eartune.progress import note, task
from eartune.results.train import Kept
from eartune.training.learner_state import refresh_state
from eartune.training.objective import Objective
from eartune.training.prefetch import load_item, loading_pool
from eartune.training.stored_weights import StoredWeights, stored

SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
LOSS_ROWS = 256
# What a blend may add, as shares of what is left after training. So the more was learnt, the less is given back.
LOSS_ALLOWED = 0.03
NEGLIGIBLE_LOSS = 0.005  # nats a label, which is allowed however low the loss is
ERROR_ALLOWED, ERROR_ALLOWED_BY_CHANCE = 0.02, 0.1


class Trial(NamedTuple):
    share: float
    validation: Decoded | None
    kept: list[Kept]

    @property
    def drift(self) -> float:
        return sum(each.drift or 0.0 for each in self.kept)


@dataclass
class Blender:
    family: Family
    scorer: Scorer
    validation: ScoredSet | None
    keeping: Keeping | None

    def measure(self, share: float, decoded: Decoded | None = None) -> Trial:
        """The model as it is. `decoded` spares decoding the validation rows again."""
        if self.validation and not decoded:
            decoded = self.scorer.decode(self.family, self.validation)
        return Trial(share, decoded, self.keeping.measure(self.family, self.scorer) if self.keeping else [])

    def choose(
        self,
        start: StoredWeights,
        unblended: Trial,
        objective: Objective,
        rows: Sequence[Example],
        budget: float,
    ) -> Trial:
        """Leaves the chosen blend in the model. `rows` are validation rows, labelled as for training."""
        with stored(start.path.with_stem("trained"), start.trainable, start.processes) as trained:

            def mix(share: float) -> None:
                trained.restore()
                if share:
                    start.mix_in(share)

            losses: dict[float, float] = {}
            with task("Choosing the blend", None):
                for share in SHARES:
                    mix(share)
                    loss = self._loss(objective, rows, budget)
                    lowest = min(losses.values(), default=loss)
                    if not loss <= lowest + max(LOSS_ALLOWED * lowest, NEGLIGIBLE_LOSS):
                        break
                    losses[share] = loss
            chosen = unblended
            for share in filter(None, reversed(losses)):
                mix(share)
                trial = self.measure(share)
                # Where it takes the model no nearer to its start on the kept speech, it buys nothing.
                if self._costs_little(trial, unblended) and trial.drift <= unblended.drift:
                    chosen = trial
                    break
            mix(chosen.share)
        note(f"Validation chose --blend {chosen.share:g}.")
        return chosen

    @torch.no_grad()
    def _loss(self, objective: Objective, rows: Sequence[Example], budget: float) -> float:
        learner, processes = self.family.learner, self.scorer.processes
        refresh_state(learner, None, processes)
        units = learner.set_windows([Unit((row,), learner.length(row)) for row in rows])

        def own_share() -> list[tuple[float, float]]:
            with loading_pool() as pool:
                batches = processes.shard(list(micro_batches(units, budget)))
                losses = (objective.loss(list(pool.map(load_item, each))) for each in batches)
                return [(float(loss.total), float(loss.count)) for loss in losses]

        found = [each for share in processes.on_all(own_share) for each in share]
        return sum(total for total, _ in found) / (sum(count for _, count in found) or 1)

    def _costs_little(self, trial: Trial, unblended: Trial) -> bool:
        assert self.validation and trial.validation and unblended.validation
        this, other = (
            assessment(self.validation, each, self.scorer.rules, beside)
            for each, beside in permutations([trial.validation, unblended.validation])
        )
        may_be_chance = compare(this, other).verdict != "worse"
        allowed = ERROR_ALLOWED_BY_CHANCE if may_be_chance else ERROR_ALLOWED
        return this.scores.error <= (1 + allowed) * other.scores.error
