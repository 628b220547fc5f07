"""Telling a machine's tones from a voice: ringing, busy and dial tones, keypad digits, beeps."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from eartune.audio.clip import Samples
from eartune.longform.runs import runs_of
from eartune.longform.silero import WINDOW
from eartune.options import SAMPLING_RATE

_LOUD_DB = 12.0  # below the peak
_LONGEST = 16  # windows whose spectrum is taken at once: over half a second, any voice's pitch wanders
_SHORTEST = 2  # windows; less is a click
_LINE_BINS = 14  # enough for four pure lines
_LOWEST_SOUND, _LOWEST_TONE = 80, 300  # Hz
_PURE = 0.85  # of the power, in those lines
# A short clip may be one word under a tone, or one sung vowel.
_SHORT, _PURE_IF_SHORT = 2 * SAMPLING_RATE, 0.998
_MOSTLY = 0.75  # of the loud windows
# Beside the strongest partial of a voice or an instrument lie others, at these multiples. Signals avoid them.
_HARMONICS, _FAINT = (1 / 2, 2 / 3, 2), 0.01
_FADE = 2  # windows, in which a tone's edges click and a codec rings


def tone_windows(samples: Samples) -> NDArray[np.bool_]:
    """Which windows hold a tone. None do unless most that is loud is tones, so a pure vowel is not taken for one."""
    count = len(samples) // WINDOW
    windows, found = samples[: count * WINDOW].reshape(count, WINDOW), np.zeros(count, bool)
    power = windows.var(axis=1)
    loud = runs_of(power > power.max(initial=0) * 10 ** (-_LOUD_DB / 10))
    pure, least = 0, _PURE_IF_SHORT if len(samples) < _SHORT else _PURE
    for start, end in loud:
        edges = np.linspace(start, end, -(-(end - start) // _LONGEST) + 1).astype(int)
        for first, last in pairwise(edges if end - start >= _SHORTEST else []):
            if _purity(windows[first:last].ravel()) >= least:
                found[max(0, first - _FADE) : last + _FADE] = True
                pure += last - first
    return found & (pure >= _MOSTLY * sum(end - start for start, end in loud))


def _purity(samples: Samples) -> float:
    """The share of the power that lies in a few lines, unless they are harmonics."""
    power = np.abs(np.fft.rfft((samples - samples.mean()) * np.hanning(len(samples)))) ** 2
    bins_per_hertz = len(samples) / SAMPLING_RATE
    power[: round(_LOWEST_SOUND * bins_per_hertz)] = 0
    peak = int(power.argmax())
    beside = (power[max(0, round(peak * ratio) - 1) :][:3].max(initial=0) for ratio in _HARMONICS)
    if max(beside) >= _FAINT * power[peak]:
        return 0.0
    return float(np.sort(power[round(_LOWEST_TONE * bins_per_hertz) :])[-_LINE_BINS:].sum() / power.sum())
