"""Where the speech is. Audio counts as silence or noise only if two unlike tests both find no speech in it.

One is Silero's network. The other asks only whether loudness and timbre move as syllables do: it costs almost
nothing, so it settles ordinary clips alone, and it passes whispers and voices that Silero has not met.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from eartune.audio.clip import Samples
from eartune.longform.runs import runs_of
from eartune.longform.silero import CONTEXT, WINDOW, Silero
from eartune.longform.tones import tone_windows
from eartune.options import SAMPLING_RATE, Seconds

WINDOW_SECONDS = WINDOW / SAMPLING_RATE
SPEECH = 0.35  # the probability from which a window is speech; low, because losing a word is the worse error
BLOCK = 512 * WINDOW  # samples judged at once

# Silero misses very quiet speech, so each window is scaled by the loudest one near it.
_TARGET_RMS, _MOST_GAIN, _NEAR = 0.1, 3000.0, 63
_FLOOR = 1e-12  # power

_BAND_EDGES = (
    np.array([100, 500, 1000, 1700, 2600, 3800]) * WINDOW // SAMPLING_RATE
)  # telephone speech has all
_TAPER = np.hanning(WINDOW).astype(np.float32)
_SWING_DB = 9.0  # a syllable's rise or fall; steady noise wanders by about 3 dB
_STEADY_DB = 7.0
_TIMBRE_DB = 4.0  # how far a band's share of the sound moves between sounds of speech
_LOUD_DB = 20.0  # below the peak
_STRETCH = 3 * SAMPLING_RATE // WINDOW  # windows of a long recording that are judged together
_ONSET = 8  # windows; for less than this, Silero may take the start of a tone for a voice
_STEADY = SAMPLING_RATE // WINDOW  # windows; a shorter clip may be one vowel


class Activity(NamedTuple):
    """Audio, with two figures for each window of it. The last window of a recording may be short."""

    samples: Samples
    speech: NDArray[np.float32]  # probability
    level: NDArray[np.float32]  # dB


def windows_in(seconds: Seconds) -> int:
    return int(seconds / WINDOW_SECONDS)


def holds_speech(samples: Samples) -> bool:
    """Of a short clip, which someone cut because it holds something: one syllable is enough."""
    bands, tones = _bands(samples), tone_windows(samples)
    if len(bands) and tones.any():
        speech = _without_onsets(activity_of(samples).speech[: len(tones)], tones)
        return bool((speech >= SPEECH).any()) or _has_syllables(bands[~tones], 1)
    if len(bands) < _STEADY:
        # One whispered vowel has neither a voice nor a change of timbre, so any movement counts.
        if len(bands) and not _is_steady(bands):
            return True
    elif _has_syllables(bands, fewest_swings=1):
        return True
    elif _is_steady(bands):
        return False
    return bool((activity_of(samples).speech >= SPEECH).any())


def activity_of(samples: Samples) -> Activity:
    """Silero's opinion of each window of a short clip."""
    return _activity(Silero(), samples, np.zeros(CONTEXT, np.float32))


def detect(blocks: Iterable[Samples]) -> Iterator[Activity]:
    """The activity in a stream. It does not depend on the sizes of the blocks that the stream comes in."""
    silero, before = Silero(), np.zeros(CONTEXT, np.float32)
    for block in in_blocks(blocks):
        activity, bands = _activity(silero, block, before), _bands(block)
        before = block[-CONTEXT:]
        tones = np.zeros(len(activity.speech), bool)
        for stretch in _stretches(0, len(bands)):
            tones[stretch] = tone_windows(block[stretch.start * WINDOW : stretch.stop * WINDOW])
            if _is_steady(bands[stretch]):
                activity.speech[stretch] = 0
        activity = activity._replace(speech=_without_onsets(activity.speech, tones))
        for start, end in runs_of(activity.speech < SPEECH):
            for stretch in _stretches(start, end):
                # More than one syllable, or every cough and closing door would be given words.
                if _has_syllables(bands[stretch][~tones[: len(bands)][stretch]], fewest_swings=4):
                    activity.speech[stretch] = SPEECH
        yield activity


def _without_onsets(speech: NDArray[np.float32], tones: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Speech that goes on under a tone, or beyond it, is kept."""
    kept = speech.copy()
    for start, end in runs_of(speech >= SPEECH):
        if end - start < _ONSET and tones[start:end].all():
            kept[start:end] = 0
    return kept


def _stretches(start: int, end: int) -> Iterator[slice]:
    edges = np.linspace(start, end, round((end - start) / _STRETCH) + 1).astype(int)
    return (slice(*pair) for pair in pairwise(edges))


def _bands(samples: Samples) -> NDArray[np.float32]:
    """(windows, bands) of power. A median over five windows removes clicks and knocks, and keeps vowels."""
    count = len(samples) // WINDOW
    if count < 3:
        return np.zeros((0, len(_BAND_EDGES) - 1), np.float32)
    spectrum = np.fft.rfft(samples[: count * WINDOW].reshape(count, WINDOW) * _TAPER)[:, : _BAND_EDGES[-1]]
    bands = np.add.reduceat(spectrum.real**2 + spectrum.imag**2, _BAND_EDGES[:-1], axis=1)
    bands += _FLOOR + 1e-6 * bands.sum(axis=1, keepdims=True)  # or a tone's leakage would count as sound
    return np.sort(sliding_window_view(np.pad(bands, ((2, 2), (0, 0)), "reflect"), 5, axis=0))[..., 2]


def _is_steady(bands: NDArray[np.float32]) -> bool:
    """Silero takes a hum, with its harmonics, for a voice. No voice holds every band still for a second."""
    return bool(np.ptp(10 * np.log10(bands), axis=0).max() < _STEADY_DB)


def _has_syllables(bands: NDArray[np.float32], fewest_swings: int) -> bool:
    level = 10 * np.log10(bands.sum(axis=1))
    if not len(level) or _swings(level.tolist()) < fewest_swings:
        return False
    # Noise that comes and goes keeps its timbre while it is loud. Speech does not.
    loud = level >= level.max() - min(_LOUD_DB, max(np.ptp(level) * 2 / 3, _SWING_DB - 2))
    shares = np.sort((10 * np.log10(bands) - level[:, None])[loud], axis=0)
    quarter = len(shares) // 4
    return bool((shares[-1 - quarter] - shares[quarter]).max() >= _TIMBRE_DB)


def _swings(levels: list[float]) -> int:
    """How often the level turns and moves by a syllable's worth."""
    count, direction = 0, 0
    low = high = levels[0]
    for level in levels:
        low, high = min(low, level), max(high, level)
        if direction <= 0 and level - low >= _SWING_DB:
            count, direction, high = count + 1, 1, level
        elif direction >= 0 and high - level >= _SWING_DB:
            count, direction, low = count + 1, -1, level
    return count


def _activity(silero: Silero, samples: Samples, before: Samples) -> Activity:
    count = max(1, -(-len(samples) // WINDOW))
    padded = np.concatenate([before, samples, np.zeros(count * WINDOW - len(samples), np.float32)])
    windows = sliding_window_view(padded, CONTEXT + WINDOW)[::WINDOW]
    power = windows[:, CONTEXT:].var(axis=1) + _FLOOR
    loudest = sliding_window_view(np.pad(power, _NEAR), 2 * _NEAR + 1).max(axis=1)
    gain = np.minimum(_TARGET_RMS / np.sqrt(loudest), _MOST_GAIN)
    scaled = ((windows - samples.mean() if len(samples) else windows) * gain[:, None]).astype(np.float32)
    return Activity(samples, silero(scaled), 10 * np.log10(power))


def in_blocks(blocks: Iterable[Samples]) -> Iterator[Samples]:
    held: list[Samples] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if size >= BLOCK:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            size %= BLOCK
            for start in range(0, len(joined) - size, BLOCK):
                yield joined[start : start + BLOCK]
            held = [joined[len(joined) - size :]]
    if size:
        yield np.concatenate(held)
