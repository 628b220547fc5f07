"""A recording's channels: naming them, counting them, and telling whether they carry different sounds."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eartune.audio.block import Block, covariance
from eartune.audio.clip import Clip, on_channel
from eartune.audio.limits import MAX_CHANNELS
from eartune.audio.recorded import recorded_blocks
from eartune.audio.stated import stated
from eartune.errors import DataError, OptionError
from eartune.options import Seconds

ChannelChoice: TypeAlias = int | Literal["each"] | None  # None mixes them

_NAMES = {"left": 0, "right": 1, "l": 0, "r": 1, "a": 0, "b": 1}
_COMPARED: Seconds = 300.0  # of a recording's start, where nothing else needs the rest decoded
_SYLLABLE: Seconds = 0.05
_ALIKE = 0.75  # a correlation
_SILENT_POWER = 1e-7
_DEAD = 1e-4  # of the loudest channel's power


def channel_number(name: object) -> int | None:
    """Of 0, `"1"`, `"A"` or `"right"`. None for anything else."""
    text = str(name).strip().lower().removesuffix(".0")
    number = int(text) if text.isdecimal() and len(text) < 9 else _NAMES.get(text)
    return number if number is not None and number < MAX_CHANNELS else None


def channel_choice(value: object) -> ChannelChoice:
    """What `--channel` asks for."""
    if value is None:
        return None
    if str(value).strip().lower() == "each":
        return "each"
    if (number := channel_number(value)) is None:
        raise OptionError(
            f"--channel is {value!r}. Give a number from 0 to {MAX_CHANNELS - 1}, left, right, "
            "or each to hear them all apart."
        )
    return number


def count_channels(clip: Clip) -> int:
    """Decodes the first few seconds. A clip that names its channel has one."""
    return next(recorded_blocks(clip)).frames.shape[1]


def chosen_channels(clip: Clip, choice: ChannelChoice) -> list[Clip]:
    """The clips to hear. One that names its own channel keeps it."""
    if clip.channel is not None:
        return [clip]
    channels = range(count_channels(clip)) if choice == "each" else [choice]
    return [on_channel(clip, channel) for channel in channels]


def channels_differ(clip: Clip) -> bool:
    """Judged by the first minutes. False for audio that cannot be read, which its reader reports."""
    if stated(clip).channels == 1:
        return False
    likeness, seconds = Likeness(), 0.0
    try:
        for block in recorded_blocks(clip):
            likeness.add(block)
            seconds += block.seconds
            if block.frames.shape[1] == 1 or seconds >= _COMPARED:
                break
    except DataError:
        return False
    return likeness.differ()


class Likeness:
    """Two microphones in one room may differ in waveform, but they grow loud together. A call's sides do neither."""

    def __init__(self) -> None:
        self._waves: NDArray[np.float64] | None = None  # (channels, channels)
        self._levels: list[NDArray[np.float32]] = []  # each (syllables, channels)
        self._frames = 0

    def add(self, block: Block) -> None:
        size, channels = block.frames.shape
        if channels == 1 or (self._waves is not None and len(self._waves) != channels):
            return
        self._waves = covariance(block.frames) + (0 if self._waves is None else self._waves)
        self._frames += size
        step = round(_SYLLABLE * block.rate)
        rows = np.ascontiguousarray(block.frames[: size - size % step].T)
        self._levels.append(rows.reshape(channels, size // step, step).std(axis=2).T)

    def differ(self) -> bool:
        """Whether two channels both sound, and are alike in neither way. Mixing in a dead one does no harm."""
        if self._waves is None or len(levels := np.concatenate(self._levels)) < 2:
            return False
        power = self._waves.diagonal() / self._frames
        sounds = power > max(_SILENT_POWER, _DEAD * power.max())
        alike = np.maximum(np.abs(_correlation(self._waves)), _correlation(covariance(levels)))
        return bool((alike[np.ix_(sounds, sounds)] < _ALIKE).any())


def _correlation(products: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = np.sqrt(products.diagonal()) + np.finfo(np.float32).tiny
    return products / np.outer(spread, spread)
