"""What a run minimises. The loop asks an objective for each micro-batch's loss, and knows no more of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from eartune.data.plan import Unit
from eartune.families.family import Family
from eartune.families.learner import Item, Loss
from eartune.families.network import Freezable
from eartune.training.frozen import FrozenCache


class Objective(Protocol):
    def groups(self, units: Sequence[Unit]) -> list[list[Unit]]:
        """Those of one group can share a micro-batch, which then goes through the network once."""
        ...

    def loss(self, items: Sequence[Item]) -> Loss:
        """Summed, so that micro-batches add up. It is asked again for the same items when an update is redone."""
        ...


@dataclass(frozen=True)
class SupervisedObjective:
    """The family's own loss on the user's labels."""

    family: Family
    cache: FrozenCache

    def groups(self, units: Sequence[Unit]) -> list[list[Unit]]:
        return [[unit for unit in units if (unit in self.cache) == cached] for cached in (True, False)]

    def loss(self, items: Sequence[Item]) -> Loss:
        network, learner, device = self.family.network, self.family.learner, self.family.device
        with network.autocast():
            batch = learner.collate(items, device)
            if items[0].unit in self.cache:
                return learner.loss(batch, self.cache.read([item.unit for item in items], device))
            if network.encoder_frozen and isinstance(network, Freezable):
                with torch.no_grad():
                    encoded = network.encode_frozen(batch)
                return learner.loss(batch, encoded)
            return learner.loss(batch)
