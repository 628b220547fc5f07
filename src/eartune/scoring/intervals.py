"""95% intervals for error rates, and for the difference between two models on the same rows.

A plain percentile bootstrap is too narrow when it resamples few speakers, for the same reason that a normal
interval is. So each interval is stretched about its estimate by Student's factor for that many units.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eartune.results.scores import Interval

Floats: TypeAlias = NDArray[np.float64]

RESAMPLES = 2000
MIN_SPEAKERS = 5
MIN_EVEN_SPEAKERS = 3.0  # what they must be worth, where some have most of the rows
MAX_UNITS = 2000  # more are pooled at random, which keeps their variance and bounds the work
DRAWS_AT_ONCE = 1 << 15
FEW_ERRORS = 10  # below this, resampling cannot show the errors that might have happened
MIN_CHANGED_ROWS = 6  # five rows all fall the same way by chance once in 16 times

_Z = 1.959964
# Student's 97.5% points. They are nearly linear in the inverse of the degrees of freedom.
_FREEDOM = (math.inf, 30, 15, 10, 7, 5, 4, 3, 2.5, 2, 1.5, 1)
_STUDENT = (_Z, 2.042, 2.131, 2.228, 2.365, 2.571, 2.776, 3.182, 3.575, 4.303, 6.017, 12.706)


@dataclass(frozen=True, eq=False)
class Tally:
    """Each row's errors and length (words, characters, or 1 for a class), and what is resampled with it."""

    errors: NDArray[np.int64]
    lengths: NDArray[np.int64]
    speakers: NDArray[np.int64] | None = None  # numbered from 0; None where rows are resampled
    spelling: NDArray[np.int64] | None = None  # of `errors`, those that sound right

    @classmethod
    def of(cls, errors: ArrayLike, lengths: ArrayLike, speakers: Sequence[str | None]) -> "Tally":
        sizes = np.asarray(lengths, np.int64)
        return cls(np.asarray(errors, np.int64), sizes, _number_speakers(speakers, sizes))

    def of_rows(self, rows: Sequence[int]) -> "Tally":
        """Which are then resampled singly."""
        return Tally(self.errors[list(rows)], self.lengths[list(rows)])

    def without_spelling(self) -> "Tally":
        return Tally(
            self.errors - (0 if self.spelling is None else self.spelling), self.lengths, self.speakers
        )

    @property
    def rate(self) -> float:
        return rate(int(self.errors.sum()), int(self.lengths.sum()))

    @property
    def resampled(self) -> Literal["speakers", "rows"]:
        return "rows" if self.speakers is None else "speakers"


def rate(errors: int, length: int) -> float:
    """With no reference at all, each insertion counts in full, as in jiwer."""
    return errors / max(length, 1)


def rate_interval(tally: Tally) -> Interval:
    errors, lengths = _units(tally.errors, tally)
    value, total = tally.rate, int(lengths.sum())
    worst = float((errors / np.maximum(lengths, 1)).max(initial=0))
    ceiling = max(1.0, value, worst)
    if np.count_nonzero(lengths) < 2:
        return (0.0, ceiling)
    low = high = value
    if value > 0:
        # Rates are skewed to the right, so the stretch is made on the scale of their logarithm.
        stretch = _stretch(lengths)
        rates, spreads = _resample(errors, lengths)
        low, high = (value * (bound / value) ** stretch for bound in _middle(rates))
        # A sample that missed the hardest speakers has a low rate and a low spread too. The studentised
        # bootstrap sees that, and reaches further up. One outlier can send it far past the worst unit.
        if (varied := spreads > 1e-12).any():
            lowest, _ = _middle((rates[varied] - value) / spreads[varied])
            high = max(high, min(value - lowest * float(_estimate(errors, lengths)[1]), worst))
    if value <= 1 and (errors.sum() < FEW_ERRORS or math.isclose(low, high)):
        least = share_interval(int(errors.sum()), total)
        low, high = min(low, least[0]), max(high, least[1])
    return (min(low, value), min(max(high, value), ceiling))


def share_interval(part: int, whole: int) -> Interval:
    """Wilson's interval for a share of independent rows."""
    centre = (part + _Z**2 / 2) / (whole + _Z**2)
    half = _Z * math.sqrt(part * (whole - part) / max(whole, 1) + _Z**2 / 4) / (whole + _Z**2)
    return (centre - half if part else 0.0, centre + half if part < whole else 1.0)


def difference_interval(this: Tally, other: Tally) -> Interval:
    """For `this.rate - other.rate`. Both models are scored on each resample, so hard rows cancel."""
    changes = this.errors - other.errors
    errors, lengths = _units(changes, this)
    value = rate(int(errors.sum()), int(lengths.sum()))
    reach = max(1.0, this.rate, other.rate)
    if np.count_nonzero(lengths) < 2:
        return (-reach, reach)
    stretch = _stretch(lengths)
    low, high = (value + (bound - value) * stretch for bound in _middle(_resample(errors, lengths)[0]))
    if np.count_nonzero(changes) < MIN_CHANGED_ROWS:
        unseen = share_interval(0, int(lengths.sum()))[1]
        low, high = min(low, value - unseen, 0.0), max(high, value + unseen, 0.0)
    return (max(min(low, value), -reach), min(max(high, value), reach))


def _number_speakers(speakers: Sequence[str | None], lengths: NDArray[np.int64]) -> NDArray[np.int64] | None:
    names = {name: number for number, name in enumerate(sorted({name for name in speakers if name}))}
    if len(names) < MIN_SPEAKERS:
        return None
    numbers = np.fromiter((names[name] if name else -1 for name in speakers), np.int64, len(speakers))
    unnamed = numbers < 0  # each of these stands alone
    numbers[unnamed] = len(names) + np.arange(unnamed.sum())
    return numbers if _even_units(np.bincount(numbers, lengths)) >= MIN_EVEN_SPEAKERS else None


def _units(errors: NDArray[np.int64], tally: Tally) -> tuple[Floats, Floats]:
    """Errors and length of each speaker or row, sorted so that the order of the rows cannot matter."""
    sums = np.stack([errors, tally.lengths]).astype(np.float64)  # (2, units)
    if tally.speakers is not None:
        sums = np.stack([np.bincount(tally.speakers, part) for part in sums])
    sums = sums[:, np.lexsort((sums[0], sums[1]))]
    if sums.shape[1] > MAX_UNITS:
        pools = np.random.default_rng(0).permutation(sums.shape[1]) % MAX_UNITS
        sums = np.stack([np.bincount(pools, part) for part in sums])
    return sums[0], sums[1]


def _estimate(errors: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """The rate over the last axis, and its standard error."""
    total = np.maximum(lengths.sum(axis=-1), 1)
    rates = errors.sum(axis=-1) / total
    return rates, np.linalg.norm(errors - rates[..., None] * lengths, axis=-1) / total


def _resample(errors: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    generator, units = np.random.default_rng(0), len(errors)
    estimates = np.empty((2, RESAMPLES))
    for block in np.array_split(estimates, math.ceil(RESAMPLES * units / DRAWS_AT_ONCE), axis=1):
        drawn = generator.integers(units, size=(block.shape[1], units))
        block[:] = _estimate(errors[drawn], lengths[drawn])
    return estimates[0], estimates[1]


def _middle(values: Floats) -> Interval:
    low, high = np.quantile(values, (0.025, 0.975))
    return float(low), float(high)


def _even_units(lengths: NDArray[np.floating] | NDArray[np.integer]) -> float:
    """How many units of equal size these are worth (Kish's effective sample size)."""
    return float(lengths.sum() ** 2 / max((lengths**2).sum(), 1))


def _stretch(lengths: Floats) -> float:
    units = max(_even_units(lengths), 2.0)
    student = float(np.interp(1 / (units - 1), [1 / freedom for freedom in _FREEDOM], _STUDENT))
    return student / _Z * math.sqrt(units / (units - 1))
