"""Which rows a report shows, and each one's difference from the user's text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from eartune.data.example import Example
from eartune.report.analysis import Analysis, highest
from eartune.scoring.align import Span, align, stretches
from eartune.scoring.intervals import rate

ROWS_PER_LIST = 30
ROWS_PER_FURTHER_SET = 10
FURTHER_SETS = 4
CHARACTERS_PER_DIFFERENCE = 700
CONTEXT_CHARACTERS = 50  # of agreement, either side of an error in a long row


@dataclass
class Row:
    analysis: Analysis
    index: int
    ranks: dict[str, int] = field(default_factory=dict)  # its place in each list that it is on

    @property
    def example(self) -> Example:
        return self.analysis.this.examples[self.index]

    @property
    def errors(self) -> int:
        return int(self.analysis.this.tally.errors[self.index])

    @property
    def rate(self) -> float:
        return rate(self.errors, int(self.analysis.this.tally.lengths[self.index]))

    @property
    def change(self) -> int | None:
        """Errors more than the other model made."""
        other = self.analysis.other
        return self.errors - int(other.tally.errors[self.index]) if other else None

    def difference(self, hypothesis: str) -> list[Span]:
        """Spans that hold one string a side, cut to a length that can be read."""
        joiner = "" if self.analysis.this.scores.metric == "cer" else " "
        reference, heard = self.analysis.tokens(self.index, hypothesis)
        is_long = len(joiner.join(reference)) > CHARACTERS_PER_DIFFERENCE
        spans, room = [], CHARACTERS_PER_DIFFERENCE
        for span in stretches(align(reference, heard)):
            if room <= 0:
                spans.append(Span("more", "", ""))
                break
            written, said = joiner.join(span.reference), joiner.join(span.hypothesis)
            if span.kind == "equal" and is_long and len(written) > 3 * CONTEXT_CHARACTERS:
                written = said = f"{written[:CONTEXT_CHARACTERS]} … {written[-CONTEXT_CHARACTERS:]}"
            spans.append(Span(span.kind, _within(written, room), _within(said, room)))
            room -= max(len(written), len(said)) + 8  # each span costs markup too
        return spans


def choose_rows(analyses: Sequence[Analysis]) -> list[Row]:
    """The top of every list, in turns, so that a budget spent in this order favours none of them."""
    chosen: dict[tuple[int, int], Row] = {}
    lists: dict[str, list[Row]] = {}
    for number, analysis in enumerate([each for each in analyses if not each.is_part][: 1 + FURTHER_SETS]):
        for name, indices in _lists(analysis, ROWS_PER_FURTHER_SET if number else ROWS_PER_LIST).items():
            for index in indices:
                row = chosen.setdefault((number, index), Row(analysis, index))
                row.ranks[name] = len(lists.setdefault(name, []))
                lists[name].append(row)
    in_turns = (row for turn in zip_longest(*lists.values()) for row in turn if row)
    return list({id(row): row for row in in_turns}.values())


def _lists(analysis: Analysis, limit: int) -> dict[str, list[int]]:
    tally = analysis.this.tally
    if analysis.is_speech:
        # By rate, with a few words added below the line: one wrong word out of one is not the worst row.
        lists = {"worst": tally.errors / (tally.lengths + 3), "suspect": analysis.suspicions}
    else:
        sureness = np.fromiter((max(each.probabilities) for each in analysis.this.predictions), np.float64)
        lists = {"worst": tally.errors * sureness}
    if analysis.other:
        change = (tally.errors - analysis.other.tally.errors).astype(np.float64)
        lists |= {"improved": -change, "worsened": change}
    return {name: highest(values, limit) for name, values in lists.items()}


def _within(text: str, room: int) -> str:
    return text if len(text) <= max(room, CONTEXT_CHARACTERS) else text[: max(room, CONTEXT_CHARACTERS)] + "…"
