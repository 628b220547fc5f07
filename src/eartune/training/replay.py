"""Replay: other speech joins each update, and is trained towards the starting model's own distribution."""

from collections.abc import Sequence

import torch
from torch import Tensor

from eartune.data.plan import Unit, micro_batches
from eartune.families.family import Family
from eartune.families.learner import Distils, DistilsAlongPath, Item, Loss
from eartune.models.transfer import to_device
from eartune.options import Seconds
from eartune.progress import task
from eartune.training.objective import Objective
from eartune.training.prefetch import load_item
from eartune.training.processes import Processes
from eartune.training.sampler import Replay

LIKELIEST = 64  # tokens that are kept at each position; the rest count as one
WEIGHT = 1.0  # of a replayed token's divergence, beside a labelled token's loss
SECONDS_AT_ONCE: Seconds = 60.0
_LEAST_CHANCE = 1e-6


class ReplayObjective:
    """Made while the model has its starting weights. It keeps their answers, and so needs no second model."""

    def __init__(self, supervised: Objective, family: Family, replay: Replay, processes: Processes) -> None:
        self.supervised, self.family = supervised, family
        # By the identity of the example, which `replay` keeps alive: (positions, LIKELIEST) tokens and chances.
        self._targets: dict[int, tuple[Tensor, Tensor]] = {}
        self._positions: dict[int, Tensor] = {}
        units = [Unit((row,), family.learner.length(row)) for source in replay.sources for row in source]
        with task("Noting the starting model's answers", len(units)) as advance:
            for batch in micro_batches(family.learner.set_starting_windows(units), SECONDS_AT_ONCE):
                found = processes.broadcast(self._likeliest(batch) if processes.is_main else {})
                for row, unit in enumerate(batch):
                    self._targets[id(unit.example)] = found[f"tokens-{row}"], found[f"chances-{row}"]
                    if (positions := found.get(f"positions-{row}")) is not None:
                        self._positions[id(unit.example)] = positions
                advance(len(batch))

    def _rows_logits(self, items: Sequence[Item]) -> Sequence[Tensor]:
        learner = self.family.learner
        with self.family.network.autocast():
            batch = learner.collate(items, self.family.device)
            if isinstance(learner, Distils):
                return learner.logits(batch)
            assert isinstance(learner, DistilsAlongPath)
            keys = [id(item.unit.example) for item in items]
            if keys[0] not in self._positions:
                self._positions.update(
                    zip(keys, (own.cpu() for own in learner.positions(batch)), strict=True)
                )
            return learner.logits_at(batch, [self._positions[key] for key in keys])

    @torch.no_grad()
    def _likeliest(self, units: Sequence[Unit]) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        for row, logits in enumerate(self._rows_logits([load_item(unit) for unit in units])):
            if (positions := self._positions.get(id(units[row].example))) is not None:
                found[f"positions-{row}"] = positions
            chances, tokens = logits.softmax(-1).topk(min(LIKELIEST, logits.shape[-1]))
            found |= {f"tokens-{row}": tokens.int().cpu(), f"chances-{row}": chances.cpu()}
        return found

    def groups(self, units: Sequence[Unit]) -> list[list[Unit]]:
        labelled = [unit for unit in units if id(unit.example) not in self._targets]
        return [
            *self.supervised.groups(labelled),
            [unit for unit in units if id(unit.example) in self._targets],
        ]

    def loss(self, items: Sequence[Item]) -> Loss:
        if id(items[0].unit.example) not in self._targets:
            return self.supervised.loss(items)
        logits = torch.cat(list(self._rows_logits(items)))
        tokens, chances = (
            to_device(torch.cat(parts), logits.device)
            for parts in zip(*(self._targets[id(item.unit.example)] for item in items), strict=True)
        )
        total = divergence(logits, tokens.long(), chances)
        return Loss(WEIGHT * total, 0, {"replay_divergence": (total.detach(), len(logits))})


def divergence(logits: Tensor, tokens: Tensor, chances: Tensor) -> Tensor:
    """KL from the `chances` of some `tokens`, summed over the positions."""
    log_chances = logits.log_softmax(-1).gather(-1, tokens)
    rest, own_rest = ((1 - each.sum(-1)).clamp(min=_LEAST_CHANCE) for each in (chances, log_chances.exp()))
    return (torch.xlogy(chances, chances) - chances * log_chances).sum() + (
        rest * (rest / own_rest).log()
    ).sum()
