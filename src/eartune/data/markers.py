"""Annotation markers in transcripts. They are counted, and a model is taught them only on request."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from eartune.data.audit.listing import counted
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.scoring.markers import count_markers, has_markers, without_markers

_NAMED = 5  # of the most common markers


def as_taught(example: Example, keep_markers: bool) -> Example:
    if keep_markers or example.audio is None or not has_markers(example.text):
        return example
    return replace(example, text=without_markers(example.text))


def for_teaching(corpus: Corpus, keep_markers: bool) -> Corpus:
    """The rows as a model is to learn them, with a warning that counts their markers."""
    return replace(
        corpus,
        examples=[as_taught(example, keep_markers) for example in corpus.examples],
        problems=[*corpus.problems, *marker_count(corpus.examples, keep_markers)],
    )


def marker_count(examples: Sequence[Example], keep_markers: bool) -> Iterator[Problem]:
    marked = [example for example in examples if example.audio is not None and has_markers(example.text)]
    if not marked:
        return
    counts = count_markers(example.text for example in marked)
    listed = ", ".join(f"{marker} ({count:,})" for marker, count in counts.most_common(_NAMED))
    yield Problem.warning(
        marked[0],
        "annotation_markers",
        f"{counted(counts.total(), 'annotation marker')} in {counted(len(marked), 'row')}, from this one on: "
        f"{listed}{' and others' * (len(counts) > _NAMED)}.",
        "With --keep-markers, a model learns to write them."
        if keep_markers
        else "Training leaves them out. To teach a model to write them, add --keep-markers.",
    )
