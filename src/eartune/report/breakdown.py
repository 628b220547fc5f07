"""Where the errors are: by speaker, language and duration, by word, and between classes."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eartune.report.analysis import Analysis
from eartune.scoring.align import align
from eartune.scoring.intervals import rate

GROUPS_SHOWN = 10
EDITS_SHOWN = 8
CLASSES_IN_MATRIX = 16
DURATION_EDGES = (1, 2, 4, 6, 10, 15, 30)  # seconds
DURATION_NAMES = (
    f"under {DURATION_EDGES[0]} s",
    *(f"{low} to {high} s" for low, high in pairwise(DURATION_EDGES)),
    f"over {DURATION_EDGES[-1]} s",
)


@dataclass(frozen=True)
class Group:
    name: str
    rows: int
    errors: int
    rate: float
    other_rate: float | None


@dataclass(frozen=True)
class Breakdown:
    title: str
    groups: Sequence[Group]
    total: int  # of groups, shown or not


@dataclass(frozen=True)
class Confusion:
    labels: Sequence[str]
    counts: Sequence[Sequence[int]]  # (labelled as, predicted as)
    elsewhere: Sequence[int]  # for each row, predictions of classes that are not shown
    total: int  # of classes, shown or not


def breakdowns(analysis: Analysis) -> list[Breakdown]:
    examples, predictions = analysis.this.examples, analysis.this.predictions
    speakers = [example.speaker for example in examples]
    languages = [
        example.language
        or prediction.language
        or (analysis.this.languages[row] if analysis.is_speech else None)
        for row, (example, prediction) in enumerate(zip(examples, predictions, strict=True))
    ]
    found = []
    for title, names in (("speaker", speakers), ("language", languages)):
        if any(names):
            groups = _groups(analysis, [name or "not given" for name in names])
            # A speaker with one bad row would otherwise push out those who cost the most.
            overall = analysis.this.tally.rate
            groups.sort(
                key=lambda group: -group.errors * (1 - overall / group.rate) if group.rate else np.inf
            )
            shown = sorted(groups[:GROUPS_SHOWN], key=lambda group: -group.rate)
            found.append(Breakdown(title, shown, len(groups)))
    if analysis.is_speech:
        lengths = [DURATION_NAMES[bisect_right(DURATION_EDGES, example.seconds or 0)] for example in examples]
        groups = sorted(_groups(analysis, lengths), key=lambda group: DURATION_NAMES.index(group.name))
        found.append(Breakdown("duration", groups, len(groups)))
    return found


def commonest_edits(analysis: Analysis) -> dict[str, list[tuple[tuple[str, str], int]]]:
    """For "replace", "delete" and "insert": ((written, heard), how often)."""
    counts: dict[str, Counter[tuple[str, str]]] = {
        kind: Counter() for kind in ("replace", "delete", "insert")
    }
    for row in np.flatnonzero(analysis.this.tally.errors).tolist():
        for kind, written, heard in align(*analysis.tokens(row, analysis.this.hypotheses[row])):
            if kind != "equal":
                counts[kind].update(
                    zip(written or [""] * len(heard), heard or [""] * len(written), strict=True)
                )
    return {kind: counter.most_common(EDITS_SHOWN) for kind, counter in counts.items()}


def confusion(analysis: Analysis) -> Confusion:
    """The matrix, of the classes most often confused where there are too many to read."""
    pairs = Counter(
        (str(example.label), str(guess))
        for example, guess in zip(analysis.this.examples, analysis.this.hypotheses, strict=True)
    )
    rows: Counter[str] = Counter()
    mistakes: Counter[str] = Counter()
    for (truth, guess), number in pairs.items():
        rows[truth] += number
        mistakes.update({truth: number, guess: number} if truth != guess else {truth: 0})
    kept = {label for label, _ in mistakes.most_common(CLASSES_IN_MATRIX)}
    labels = [
        label for label in dict.fromkeys([*map(str, analysis.this.labels), *sorted(rows)]) if label in kept
    ]
    counts = [[pairs[truth, guess] for guess in labels] for truth in labels]
    elsewhere = [rows[truth] - sum(line) for truth, line in zip(labels, counts, strict=True)]
    return Confusion(labels, counts, elsewhere, len(mistakes))


def _groups(analysis: Analysis, names: Sequence[str]) -> list[Group]:
    members = defaultdict(list)
    for row, name in enumerate(names):
        members[name].append(row)
    groups = []
    for name, rows in members.items():
        errors = int(analysis.this.tally.errors[rows].sum())
        length = int(analysis.this.tally.lengths[rows].sum())
        other = rate(int(analysis.other.tally.errors[rows].sum()), length) if analysis.other else None
        groups.append(Group(name, len(rows), errors, rate(errors, length), other))
    return groups
