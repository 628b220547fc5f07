"""Problems between rows: repeats within one data set, and what two data sets share."""

import hashlib
import math
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from eartune.audio.clip import FileClip, describe, short_path
from eartune.data.example import Example, Label, Problem

Digests = NDArray[np.uint64]  # (rows,)
SHARED_MESSAGES = 4096
MARGIN_SECONDS = 0.5  # that neighbouring rows may share without sharing a word


def text_digest(example: Example) -> int:
    """The same for texts that differ only in case, spacing or Unicode composition."""
    text = f"{_folded(example.text)}\n{_folded(example.pair or '')}"
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


def first_places(digests: Digests) -> NDArray[np.intp]:
    """For each row, the first row with the same digest."""
    _, first, inverse = np.unique(digests, return_index=True, return_inverse=True)
    return first[inverse]


def duplicates(examples: Sequence[Example], digests: Digests) -> Iterator[Problem]:
    firsts = first_places(digests)
    shared = lru_cache(SHARED_MESSAGES)(str)  # a million rows that repeat a few files hold a few strings
    for place in np.flatnonzero(firsts != np.arange(len(firsts))):
        row, first = examples[int(place)], examples[firsts[place]]
        if row.audio is None and row.label != first.label:
            kind, fix = "conflicting_labels", "Decide on one label."
            detail = f", labelled {row.label!r} here and {first.label!r} there"
        elif row.audio is None or _folded(row.text) == _folded(first.text):
            kind, fix = "duplicate", "A repeated row counts twice. Remove it, unless that is meant."
            detail = ""
        elif row.task == first.task:
            kind, fix = "conflicting_transcripts", "Keep the transcript that is right."
            detail = ", with another transcript"
        else:
            continue  # a transcript and a translation of one recording
        yield Problem.warning(
            row, kind, shared(f"{_subject(row)} repeats {_where(first, row)}{detail}."), fix
        )


def lookalike_labels(examples: Sequence[Example]) -> Iterator[Problem]:
    """The first row of each label that is a more common one but for case or spacing."""
    usual: dict[str, Label | None] = {}
    rare = {}
    for label, _ in Counter(example.label for example in examples).most_common():
        if (other := usual.setdefault(_folded(str(label)), label)) != label:
            rare[label] = other
    for example in examples if rare else ():
        if example.label in rare:
            message = f"The labels {example.label!r} and {rare.pop(example.label)!r} are two classes."
            yield Problem.warning(example, "similar_labels", message, "If they are one, spell them alike.")


def single_class(training: Sequence[Example]) -> Iterator[Problem]:
    if training and training[0].audio is None and len({example.label for example in training}) == 1:
        message = f"Every row has the label {training[0].label!r}, and a classifier needs two classes."
        fix = "Add rows of another class, or name the right column with --label-column."
        yield Problem.warning(training[0], "single_class", message, fix)


def shared_rows(
    training: Sequence[Example], training_digests: Digests, other: Sequence[Example], other_digests: Digests
) -> Iterator[Problem]:
    """The rows of `other` whose audio, or for a classifier whose text, is trained on."""
    firsts = first_places(np.concatenate([training_digests, other_digests]))[len(training) :]
    for labelled, real in labelled_over(training, other):
        firsts[real] = min(firsts[real], labelled)
    for place in np.flatnonzero(firsts < len(training)):
        row = other[int(place)]
        yield Problem.warning(
            row,
            "shared_text" if row.audio is None else "shared_audio",
            f"{_subject(row)} is also in the training data, at {_where(training[firsts[place]])}.",
            "A score on rows that were trained on is too good. Remove them from one side.",
        )


def labelled_over(rows: Sequence[Example], others: Sequence[Example]) -> Iterator[tuple[int, int]]:
    """The places of each model-labelled row and each of `others` that hold some of the same speech.

    Their digests differ, since `label` cuts a recording at other times than whoever transcribed it.
    """
    labelled = [(place, row.audio) for place, row in enumerate(rows) if row.labelled_by]
    real_path = cache(os.path.realpath)
    by_file: defaultdict[str, list[tuple[int, FileClip]]] = defaultdict(list)
    for place, row in enumerate(others if labelled else ()):
        if isinstance(row.audio, FileClip):
            by_file[real_path(row.audio.path)].append((place, row.audio))
    for place, clip in labelled:
        if isinstance(clip, FileClip):
            beside = by_file.get(real_path(clip.path), ())
            yield from ((place, other_place) for other_place, other in beside if _overlap(clip, other))


def _overlap(*clips: FileClip) -> bool:
    if len({clip.channel for clip in clips} - {None}) > 1:
        return False
    starts, ends = [clip.start or 0.0 for clip in clips], [clip.end or math.inf for clip in clips]
    shortest = min(end - start for start, end in zip(starts, ends, strict=True))
    return min(ends) - max(starts) > min(MARGIN_SECONDS, shortest / 2)


def shared_speakers(training: Sequence[Example], other: Sequence[Example]) -> Iterator[Problem]:
    """The first row in `other` of each speaker who is trained on."""
    heard = {example.speaker for example in training if example.speaker}
    for row in other:
        if row.speaker in heard:
            heard.remove(row.speaker)
            yield Problem.warning(
                row,
                "shared_speaker",
                f"The speaker {row.speaker} is also in the training data.",
                "The score then holds for known voices. To measure new ones, keep each speaker on one side.",
            )


def unseen_labels(training: Sequence[Example], other: Sequence[Example]) -> Iterator[Problem]:
    """The first row in `other` of each class that is not trained on."""
    known = {str(example.label) for example in training}
    for row in other:
        if row.audio is None and str(row.label) not in known:
            known.add(str(row.label))
            yield Problem.warning(
                row,
                "unseen_label",
                f"The label {row.label!r} is not in the training data, so a model can never give it.",
                "Check its spelling, or add training rows for it.",
            )


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _subject(example: Example) -> str:
    if example.audio is not None:
        return describe(example.audio)
    text = " ".join(example.text.split())
    return f'"{text}"' if len(text) <= 40 else f'"{text[:37]}..."'


def _where(example: Example, seen_from: Example | None = None) -> str:
    if seen_from and example.line and example.file == seen_from.file:
        return f"line {example.line}"
    return short_path(example.where)
