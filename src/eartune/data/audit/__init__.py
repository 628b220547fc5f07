"""The audit: every problem of a corpus in one pass, and the rows that can be used."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from eartune import progress
from eartune.audio.measure import Measure
from eartune.data.audit import lookalikes, repeats, rules
from eartune.data.audit.measuring import measure_all
from eartune.data.audit.repeats import Digests
from eartune.data.audit.sharing import Team, hold_the_same, measure_together
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.errors import EartuneError, RowError
from eartune.options import Seconds

Faults: TypeAlias = Callable[[Example], Iterable[Problem]]
DecodeLabels: TypeAlias = Callable[[Sequence[int]], str]


@dataclass(eq=False)
class Audit:
    name: str
    rows: int  # usable or not
    examples: list[Example]  # the usable rows in their order, with `seconds` measured
    rejected: list[Example]  # the others
    is_usable: bytearray  # for each of the corpus's examples
    problems: list[Problem]
    digests: Digests  # of each example's samples, or of its text where it has no audio
    sources: Digests  # of each example's encoded audio; empty for text
    formats: Counter[tuple[int, int]]  # usable rows by (rate, channels)

    @property
    def skipped(self) -> int:
        return self.rows - len(self.examples)

    @property
    def seconds(self) -> Seconds:
        return math.fsum(example.seconds or 0.0 for example in self.examples)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def warnings(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "warning"]


def audit(
    corpus: Corpus,
    *,
    faults: Faults | None = None,
    decode_labels: DecodeLabels | None = None,
    team: Team | None = None,
) -> Audit:
    """`faults` and `decode_labels` are a model's. Bad rows are reported, never raised."""
    is_speech = any(example.audio is not None for example in corpus.examples)
    examples, rejected, is_usable, problems = [], [], bytearray(), list(corpus.problems)
    digests, sources = array("Q"), array("Q")
    formats: Counter[tuple[int, int]] = Counter()

    odd = lookalikes.odd_transcripts(corpus.examples, corpus.text_is_named)
    measures = _measures(corpus.examples, is_speech, team)
    with closing(measures), progress.task("Checking", len(corpus.examples)) as advance:
        for example, measure in zip(corpus.examples, measures, strict=True):
            example, found = _judged(example, measure, decode_labels)
            if problem := odd.get(len(is_usable)):
                found.append(problem)
            if faults and not _has_error(found):
                found += faults(example)
            problems += found
            advance()
            is_usable.append(not _has_error(found))
            if not is_usable[-1]:
                rejected.append(example)
                continue
            examples.append(example)
            if isinstance(measure, Measure):
                digests.append(measure.digest)
                sources.append(measure.source)
                formats[measure.rate, measure.channels] += 1
            else:
                digests.append(repeats.text_digest(example))

    decoded, encoded = np.array(digests, np.uint64), np.array(sources, np.uint64)
    problems += list(lookalikes.channels_from_one(corpus.examples, problems))
    problems += repeats.duplicates(examples, decoded)
    problems += lookalikes.constant_transcript(examples) if is_speech else repeats.lookalike_labels(examples)
    unread = {(each.file, each.line or each.message) for each in corpus.problems if each.severity == "error"}
    rows = len(corpus.examples) + len(unread)
    return Audit(corpus.name, rows, examples, rejected, is_usable, problems, decoded, encoded, formats)


def overlap(training: Audit, other: Audit) -> list[Problem]:
    """What makes a score on `other` misleading."""
    return [
        *repeats.shared_rows(training.examples, training.digests, other.examples, other.digests),
        *repeats.shared_speakers(training.examples, other.examples),
        *repeats.unseen_labels(training.examples, other.examples),
    ]


def _measures(
    examples: Sequence[Example], is_speech: bool, team: Team | None
) -> Generator[Measure | RowError | None, None, None]:
    clips = [example.audio for example in examples]
    # Processes with different rows each measure their own, so that the caller finds how they differ.
    if team and hold_the_same(team, examples) and is_speech:
        return measure_together(team, clips)
    return measure_all(clips) if is_speech else (None for _ in clips)


def _judged(
    example: Example, measure: Measure | RowError | None, decode_labels: DecodeLabels | None
) -> tuple[Example, list[Problem]]:
    """The row with its measured length and its labels' text, and what is wrong with it for any model."""
    if measure is None:
        return example, list(rules.text_problems(example))
    found = []
    if decode_labels and example.label_ids is not None and not example.text:
        try:
            example = replace(example, text=decode_labels(example.label_ids))
        except EartuneError as error:
            found.append(Problem.error(example, "bad_labels", str(error)))
    if isinstance(measure, RowError):
        return example, [*found, Problem.of(measure, example.file, example.line)]
    found += rules.speech_problems(example, measure)
    return example if example.seconds == measure.seconds else replace(example, seconds=measure.seconds), found


def _has_error(problems: list[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)
