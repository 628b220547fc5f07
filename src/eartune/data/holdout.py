"""Holding out validation data when the user gives none."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from eartune.data.audit.listing import counted
from eartune.data.audit.repeats import Digests, first_places, labelled_over
from eartune.data.example import Example
from eartune.options import Seconds
from eartune.progress import note

SHARE = 0.1
HANDFUL_ROWS = 16  # small data gives up to MAX_SHARE of itself to get this many
MAX_SHARE = 0.2
MAX_SECONDS: Seconds = 3600.0  # more would slow every validation and hardly sharpen it
MAX_TEXTS = 3000
MIN_ROWS = 5
MAX_REAL_SHARE = 0.5  # beside model-labelled rows, which then do most of the teaching

# Keeping a speaker or a set of copies whole is worth more than the usual share, but not any price.
MAX_GROUP_SHARE = 0.3
MAX_SPEAKER_SECONDS = 2 * MAX_SECONDS
OVERSHOOT = 1.25

Numbers = NDArray[np.intp]  # (rows,), equal for rows that belong together
Mask = NDArray[np.bool_]  # (rows,)


def hold_out(examples: Sequence[Example], seed: int, digests: Digests) -> tuple[list[Example], list[Example]]:
    """The training rows and the validation rows, each in the data's order; the second may be empty.

    Rows with equal `digests`, which are the audit's, stay on one side. Where only some rows are
    model-labelled, the others are held out, and a model-labelled copy of one of those is on neither side.
    """
    rows = len(examples)
    if rows < MIN_ROWS:
        note(f"{counted(rows, 'row')} cannot spare any for validation.")
        return list(examples), []
    is_speech = examples[0].audio is not None
    sizes = np.fromiter((row.seconds or 1.0 for row in examples), np.float64, rows)
    cap = MAX_SECONDS if is_speech else MAX_TEXTS
    share = min(max(SHARE, HANDFUL_ROWS / rows), MAX_SHARE, cap / sizes.sum())
    rng = np.random.default_rng(seed)
    is_real = np.fromiter((not row.labelled_by for row in examples), np.bool_, rows)

    if is_real.all() or not is_real.any():
        held, how = _drawn(examples, digests, sizes, share, rng)
        how += "" if is_real.all() else ". All are model-labelled, so scores show agreement with that model"
    else:
        real, held = list(compress(examples, is_real)), is_real.copy()
        share = min(share * sizes.sum() / sizes[is_real].sum(), MAX_REAL_SHARE)
        drawn, _ = _drawn(real, digests[is_real], sizes[is_real], share, rng)
        if len(real) >= MIN_ROWS and drawn.any():
            held[is_real] = drawn
        how = f"from the {counted(len(real), 'row')} with real transcripts, and none that a model labelled"
    trained = ~np.isin(digests, digests[held])
    if is_real.any():
        trained[[place for place, _ in labelled_over(examples, list(compress(examples, held)))]] = False
    if copies := rows - trained.sum() - held.sum():
        how += f". Training leaves out {counted(copies, 'model-labelled row')} with the same audio"

    if not held.any():
        note(
            f"The {rows:,} rows are too much alike, or their classes too small, to spare any for validation."
        )
    else:
        amount = f" ({sizes[held].sum() / 60:.1f} min)" if is_speech else ""
        note(f"Holding out {held.sum():,} of {rows:,} rows{amount} for validation: {how}.")
    return list(compress(examples, trained)), list(compress(examples, held))


def _drawn(
    examples: Sequence[Example],
    digests: Digests,
    sizes: NDArray[np.float64],
    share: float,
    rng: np.random.Generator,
) -> tuple[Mask, str]:
    """About `share` of the rows, and how they were chosen."""
    copies = first_places(digests)
    if examples[0].audio is None:
        classes = _numbered(row.label for row in examples)
        return _by_rows(copies, classes, share, rng), "in proportion to the classes"
    if (held := _by_speakers(examples, copies, sizes, share, rng)).any():
        speakers = {row.speaker for row in compress(examples, held)}
        return held, f"{counted(len(speakers), 'speaker')} left out of training"
    why = (
        "no whole speaker can be spared" if any(row.speaker for row in examples) else "no speakers are named"
    )
    held = _by_rows(copies, np.zeros(len(examples), np.intp), share, rng)
    return held, f"at random, because {why}; new voices may score worse"


def _numbered(values: Iterable[Hashable]) -> Numbers:
    """For each value, the place where it first occurs."""
    firsts: dict[Hashable, int] = {}
    return np.fromiter((firsts.setdefault(value, place) for place, value in enumerate(values)), np.intp)


def _by_speakers(
    examples: Sequence[Example],
    copies: Numbers,
    sizes: NDArray[np.float64],
    share: float,
    rng: np.random.Generator,
) -> Mask:
    groups = _joined(_numbered(row.speaker or None for row in examples), copies)
    # Rows without a speaker could be anyone's, so they stay in training.
    nameless = next((groups[place] for place, row in enumerate(examples) if not row.speaker), None)
    totals = np.bincount(groups, sizes)
    target = share * sizes.sum()
    limit = min(MAX_GROUP_SHARE * sizes.sum(), MAX_SPEAKER_SECONDS)

    chosen, passed_over, size = [], [], 0.0
    for group in rng.permutation(np.unique(groups)):
        if size >= target:
            break
        if group == nameless:
            continue
        if size + totals[group] <= OVERSHOOT * target:
            chosen.append(group)
            size += float(totals[group])
        else:
            passed_over.append(group)
    if size < target / 2:
        smallest = min(passed_over, key=lambda group: totals[group], default=None)
        if smallest is None or totals[smallest] > limit:
            chosen = []
        else:
            chosen = [smallest, *chosen] if size + totals[smallest] <= limit else [smallest]
    return np.isin(groups, chosen)


def _joined(speakers: Numbers, copies: Numbers) -> Numbers:
    """Speakers who share a recording count as one."""
    leaders = np.arange(len(speakers))

    def leader(speaker: int) -> int:
        while leaders[speaker] != speaker:
            leaders[speaker] = leaders[leaders[speaker]]
            speaker = leaders[speaker]
        return speaker

    for place in np.flatnonzero(speakers != speakers[copies]):
        leaders[leader(speakers[place])] = leader(speakers[copies[place]])
    for speaker in np.unique(speakers):
        leaders[speaker] = leader(speaker)
    return leaders[speakers]


def _by_rows(copies: Numbers, classes: Numbers, share: float, rng: np.random.Generator) -> Mask:
    """About `share` of each class, and never the last of one. Copies go together."""
    order = rng.permutation(len(copies))
    order = order[np.argsort(classes[order], kind="stable")]
    members = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
    counts = np.bincount(copies)
    is_settled = np.zeros(len(counts), bool)
    is_settled[[copies[rows[counts[copies[rows]].argmax()]] for rows in members]] = True

    chosen, owed = [], 0.0  # what a class is too small to give, the next one makes up
    for rows in members:
        owed += share * len(rows)
        wanted = max(round(owed), int(len(rows) >= MIN_ROWS))
        for group in copies[rows]:
            if wanted <= 0:
                break
            if not is_settled[group] and counts[group] <= max(2 * wanted, MAX_GROUP_SHARE * len(rows)):
                is_settled[group] = True
                chosen.append(group)
                wanted -= counts[group]
                owed = max(owed - counts[group], -0.5)
        owed = min(owed, 1.0)
    return np.isin(copies, chosen)
