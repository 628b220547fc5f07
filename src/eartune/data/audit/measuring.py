"""Measuring many clips: from the cache where possible, and otherwise on several threads."""

import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from eartune.audio.clip import Clip, FileClip, describe
from eartune.audio.measure import Measure, measure
from eartune.data.audit.cache import Key, MeasureCache, key_of
from eartune.errors import DataError, RowError

CHUNK_ROWS = 1024  # bounds what is held at once, and what an interrupted check loses
MAX_THREADS = 16


def measure_all(clips: Iterable[Clip | None]) -> Generator[Measure | RowError, None, None]:
    """One result for each clip, in order."""
    cache, remaining = MeasureCache(), iter(clips)
    pool = ThreadPoolExecutor(_threads(), thread_name_prefix="eartune-audit")
    try:
        while chunk := list(islice(remaining, CHUNK_ROWS)):
            yield from _measure_chunk(chunk, cache, pool)
    finally:
        pool.shutdown(cancel_futures=True)


def _threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(cores, 2), MAX_THREADS)


def _measure_chunk(
    clips: list[Clip | None], cache: MeasureCache, pool: ThreadPoolExecutor
) -> Iterator[Measure | RowError]:
    known: dict[Clip | None, Measure | RowError] = {}
    keys: dict[Clip | None, Key] = {}
    distinct = dict.fromkeys(clips)
    for clip in distinct:
        if isinstance(clip, FileClip):
            try:
                keys[clip] = key_of(clip)
            except RowError as error:
                known[clip] = error.with_traceback(None)
    cached = cache.get(list(keys.values()))
    known.update((clip, cached[key]) for clip, key in keys.items() if key in cached)

    pending = {clip: pool.submit(_attempt, clip) for clip in distinct if clip not in known}
    fresh = {}
    try:
        for clip in clips:
            if clip not in known:
                known[clip] = result = pending[clip].result()
                if clip in keys and isinstance(result, Measure):
                    fresh[keys[clip]] = result
            yield known[clip]
    finally:
        cache.put(fresh)


def _attempt(clip: Clip | None) -> Measure | RowError:
    if clip is None:
        return RowError("missing_audio", "The row has no audio.", "Give it a path or samples.")
    try:
        return measure(clip)
    except RowError as error:
        return RowError(error.kind, error.message, error.fix)  # without the frames that hold its samples
    except DataError as error:
        return RowError("unreadable_audio", f"{describe(clip)} cannot be read: {error}")
