"""The batch plan: which examples each update sees. A pure function of the generator and the lengths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eartune.data.example import Example
from eartune.options import Seconds

# Lengths are sorted within pools of this many updates: enough to leave little padding, and few enough
# that neighbours in a large data set differ from epoch to epoch.
POOL_UPDATES = 64


@dataclass(frozen=True, slots=True)
class Unit:
    """One row of a batch. Everything that affects its loss is fixed here, before an update is split."""

    examples: tuple[Example, ...]  # more than one where clips are packed into a window
    length: float  # as the model gets it, without padding: seconds of audio, or tokens of text
    speed: float = 1.0  # the audio is played this much faster
    window: Seconds | None = None  # pad the audio to exactly this; the model hears the padding
    starts: tuple[Seconds, ...] | None = None  # where each clip begins; None lays them end to end
    noise_seed: int | None = None  # seeds this unit's masking; None means no masking

    @property
    def example(self) -> Example:
        return self.examples[0]

    @property
    def extent(self) -> float:
        """The length that is computed on."""
        return self.window or self.length

    @property
    def audio_seconds(self) -> Seconds:
        return sum(example.seconds or 0.0 for example in self.examples)


def plan_updates(
    units: Sequence[Unit], updates: int, rng: np.random.Generator, *, by_seconds: bool
) -> list[list[Unit]]:
    """Deal `units` into `updates` groups of similar lengths, with equal audio or equal rows in each."""
    updates = min(updates, len(units))
    lengths = np.fromiter((unit.length for unit in units), np.float64, len(units))
    pools = np.array_split(rng.permutation(len(units)), -(-updates // POOL_UPDATES))
    order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])

    sizes = np.minimum(lengths[order], lengths.sum() / updates) if by_seconds else np.ones(len(order))
    middles = np.cumsum(sizes) - sizes / 2
    cuts = np.searchsorted(middles, np.arange(1, updates) * sizes.sum() / updates)
    # A unit longer than an update would leave its neighbour empty, so the cuts are pushed apart.
    rank = np.arange(1, updates)
    cuts = np.maximum.accumulate(np.clip(cuts - rank, 0, len(order) - updates)) + rank
    groups = np.split(order, cuts)
    return [[units[index] for index in groups[place]] for place in rng.permutation(updates)]


def dealt(units: Sequence[Unit], processes: int) -> list[list[Unit]]:
    """Each process's share of an update, of about the same size."""
    ordered = sorted(units, key=lambda unit: -unit.extent)
    return [ordered[rank::processes] for rank in range(processes)]


def micro_batches(units: Sequence[Unit], budget: float) -> Iterator[list[Unit]]:
    """Split into batches of one window each, whose padded size is within `budget` unless it is one unit."""
    batch: list[Unit] = []
    for unit in sorted(units, key=lambda unit: -unit.extent):
        if batch and (unit.window != batch[0].window or batch[0].extent * (len(batch) + 1) > budget):
            yield batch
            batch = []
        batch.append(unit)
    if batch:
        yield batch
