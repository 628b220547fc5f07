"""How much audio the encoder is given. It hears its padding, so a clip's window is part of its input."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from eartune.audio.clip import FileClip, Samples
from eartune.data.plan import Unit
from eartune.families.whisper.prompts import Prompts
from eartune.options import SAMPLING_RATE, Seconds

FULL_WINDOW: Seconds = 30.0
FRAME: Seconds = 0.02  # one encoder position, and one timestamp
TAIL: Seconds = 0.5  # the silence that ends a window
PACKED_SHARE = 0.2  # of the clips; keeps the model working on long speech, and writing timestamps
LONGEST_GAP: Seconds = 3.0  # segments of one recording that lie further apart are not consecutive
# Whisper can skip to a clip's last words. Speech gives over ten bytes of text a second in any script, so a text
# is scant if it has at most three for each second after the first five. These are that start and step, in samples.
SCANT_TEXT = (5 * SAMPLING_RATE, SAMPLING_RATE // 3)
# A word on its own has no context to steady it, so cached padding can tip a doubtful one. These are the most samples
# of such a clip, and the log-probability of its tokens below which it is doubtful.
UNSURE_TEXT = (SAMPLING_RATE, -1.0)


def frames_in(window: Seconds) -> int:
    return round(window / FRAME)


def fitted_window(seconds: Seconds) -> Seconds:
    # Tenths of a second keep the number of shapes, and so of cached kernels, small.
    return min(FULL_WINDOW, math.ceil(round((seconds + TAIL) * 10, 6)) / 10)


def decoding_window(seconds: Seconds, kind: str, fitted: tuple[Seconds, Seconds] | None) -> Seconds:
    """Depends on the clip alone. A fitted one is whole seconds, within the range that training used."""
    if kind == "cached":
        return fitted_window(seconds)
    if kind == "full" or fitted is None or seconds + TAIL > math.ceil(fitted[1]):
        return FULL_WINDOW
    return min(FULL_WINDOW, float(max(math.ceil(seconds + TAIL), math.floor(fitted[0]))))


def is_scant(text: str, seconds: Seconds) -> bool:
    start, step = SCANT_TEXT
    return len(text.encode()) <= max(0, round(seconds * SAMPLING_RATE) - start) // step


def is_unsure(log_probability: float, seconds: Seconds) -> bool:
    longest, least = UNSURE_TEXT
    return round(seconds * SAMPLING_RATE) <= longest and log_probability < least


def spared_windows(seconds: Seconds | None) -> float:
    """About how many passes over 30 s cached padding saves on a recording."""
    if seconds is not None and seconds > FULL_WINDOW:
        return 0.25 * seconds / FULL_WINDOW  # it is cut at pauses, into pieces of 15 to 30 s
    return 1 - fitted_window(seconds or 0.0) / FULL_WINDOW


def pad_to_window(clip: Samples, window: Seconds) -> Samples:
    size = round(window * SAMPLING_RATE)  # resampling can overshoot a full window by a sample or two
    return np.pad(clip[:size].astype(np.float32, copy=False), (0, max(0, size - len(clip))))


def pack(units: list[Unit], prompts: Prompts, rng: np.random.Generator, updates: int) -> list[Unit]:
    """Join a share of the clips into 30 s windows, leaving at least a unit for each of `updates`."""
    wanted = round(len(units) * PACKED_SHARE)
    spare = len(units) - updates
    taken: set[int] = set()
    windows: list[Unit] = []

    def take(group: list[int], window: Unit) -> None:
        nonlocal spare
        # A window costs 30 s however little it holds, so the share is rounded to whole windows.
        if len(group) - 1 <= spare and len(taken) + len(group) / 2 <= wanted:
            spare -= len(group) - 1
            taken.update(group)
            windows.append(window)

    runs = list(_consecutive_runs(units, prompts))
    for place in rng.permutation(len(runs)):
        take(*runs[place])

    pending: dict[tuple[int, ...], list[int]] = {}  # by prefix: a window has one language and task
    for index in map(int, rng.permutation(len(units))):
        if len(taken) >= wanted:
            break
        if index in taken:
            continue
        group = pending.setdefault(tuple(prompts.prefix_of(units[index].example)), [])
        members = [units[member] for member in (*group, index)]
        overflows = not _fits(members, sum(unit.example.seconds or 0.0 for unit in members), prompts)
        if group and (overflows or len(taken) + len(group) >= wanted):
            if not overflows and (windows or len(group) == 1):
                break  # what is left of the share would be a window of mostly padding
            # Half go without timestamps, because that is how eartune and most pipelines decode.
            take(group, _joined(members[:-1], timed=bool(rng.random() < 0.5)))
            group.clear()
        group.append(index)
    return [unit for index, unit in enumerate(units) if index not in taken] + windows


def _fits(members: Sequence[Unit], seconds: Seconds, prompts: Prompts) -> bool:
    texts = prompts.spell_in_turn([unit.example.text for unit in members])
    tokens = sum(len(text) + 2 for text in texts)  # two timestamps each
    return seconds <= FULL_WINDOW and tokens <= prompts.room


def _joined(members: Sequence[Unit], *, timed: bool) -> Unit:
    ends = np.cumsum([unit.example.seconds or 0.0 for unit in members])
    return replace(
        members[0],
        examples=tuple(unit.example for unit in members),
        length=float(ends[-1]),
        speed=1.0,
        window=FULL_WINDOW,
        starts=(0.0, *map(float, ends[:-1])) if timed else None,
    )


def _consecutive_runs(units: list[Unit], prompts: Prompts) -> Iterator[tuple[list[int], Unit]]:
    """Windows of segments that follow each other in one recording, each at its true time."""
    recordings: dict[tuple[str, int | None, tuple[int, ...]], list[tuple[Seconds, int]]] = {}
    for index, unit in enumerate(units):
        clip = unit.example.audio
        if isinstance(clip, FileClip) and clip.start is not None:
            key = (clip.path, clip.channel, tuple(prompts.prefix_of(unit.example)))
            recordings.setdefault(key, []).append((clip.start, index))

    def end_of(segment: tuple[Seconds, int]) -> Seconds:
        return segment[0] + (units[segment[1]].example.seconds or 0.0)

    for segments in recordings.values():
        runs: list[list[tuple[Seconds, int]]] = []
        for segment in sorted(segments):
            if (
                runs
                and -FRAME <= segment[0] - end_of(runs[-1][-1]) <= LONGEST_GAP
                and _fits(
                    [units[i] for _, i in (*runs[-1], segment)], end_of(segment) - runs[-1][0][0], prompts
                )
            ):
                runs[-1].append(segment)
            else:
                runs.append([segment])
        for run in (run for run in runs if len(run) > 1):
            group, origin = [index for _, index in run], run[0][0]
            window = _joined([units[index] for index in group], timed=True)
            starts = tuple(start - origin for start, _ in run)
            yield group, replace(window, starts=starts, length=end_of(run[-1]) - origin)
