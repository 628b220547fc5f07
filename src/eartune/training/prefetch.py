"""Decoding and augmenting audio on other threads, ahead of the step that needs it."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from eartune.audio.augment import at_speed
from eartune.audio.clip import Samples
from eartune.audio.decode import load
from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.errors import DataError, EartuneError
from eartune.families.learner import Item
from eartune.options import SAMPLING_RATE
from eartune.training.sampler import Update

UPDATES_AHEAD = 3


class Unreadable(DataError):
    def __init__(self, example: Example, cause: DataError) -> None:
        super().__init__(f"{example.where}  {cause}")
        self.example, self.cause = example, cause


@dataclass(frozen=True)
class Prefetched:
    update: Update
    items: list[Future[Item]]  # this process's share


def load_item(unit: Unit) -> Item:
    if unit.example.audio is None:
        return Item(unit, None)
    clips = [load_samples(example) for example in unit.examples]
    if unit.starts is None:
        return Item(unit, at_speed(clips[0] if len(clips) == 1 else np.concatenate(clips), unit.speed))
    # Gaps are left silent: what the recording holds there has no transcript.
    offsets = [round(start * SAMPLING_RATE) for start in unit.starts]
    joined = np.zeros(
        max(offset + len(clip) for offset, clip in zip(offsets, clips, strict=True)), np.float32
    )
    for offset, clip in zip(offsets, clips, strict=True):
        joined[offset : offset + len(clip)] = clip
    return Item(unit, joined)


def load_samples(example: Example) -> Samples:
    assert example.audio is not None
    try:
        return load(example.audio)
    except DataError as error:
        raise Unreadable(example, error) from error


def loading_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, min(8, (os.cpu_count() or 1) // 2)), "eartune-audio")


def prefetch(
    updates: Iterator[Update],
    own_share: Callable[[list[Unit]], Sequence[Unit]],
    is_cached: Callable[[Unit], bool],
) -> Generator[Prefetched, None, None]:
    """Each update with its audio under way. A stream's bad row is raised when its turn comes, not sooner."""
    queue: deque[Prefetched] = deque()
    failure: EartuneError | None = None
    pool = loading_pool()

    def start(unit: Unit) -> Future[Item]:
        if unit.example.audio is not None and not is_cached(unit):
            return pool.submit(load_item, unit)
        ready: Future[Item] = Future()
        ready.set_result(Item(unit, None))
        return ready

    try:
        while True:
            try:
                while not failure and len(queue) <= UPDATES_AHEAD and (update := next(updates, None)):
                    queue.append(Prefetched(update, [start(unit) for unit in own_share(update.units)]))
            except EartuneError as error:
                failure = error
            if not queue:
                break
            yield queue.popleft()
        if failure:
            raise failure
    finally:
        pool.shutdown(cancel_futures=True)
