"""Scoring a Trainer's batches by real decoding. Only text and ids are kept, never a vocabulary's logits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eartune.data.example import Example, Label
from eartune.errors import DataError
from eartune.families.family import Family
from eartune.inference.assess import assessment_of
from eartune.models.batch import IGNORED
from eartune.prediction import Prediction
from eartune.training.processes import Processes


class Scored(NamedTuple):
    """One row, in plain values, so that it can travel between processes as JSON."""

    reference: Label | None  # the user's text or label
    language: str | None
    task: str | None
    answer: Any  # the decoded text, or the class logits
    loss: float | None  # its batch's mean
    # Kept only for `predict` and for the user's own `compute_metrics`:
    prediction: Any = None
    labels: Any = None
    inputs: Any = None


@dataclass
class Scorer:
    family: Family
    keeps_arrays: bool
    rows: list[Scored] = field(default_factory=list)

    @property
    def transcribes(self) -> bool:
        return not self.family.traits.classifies

    def add(
        self,
        predictions: Tensor,
        labels: Tensor | None,
        references: Sequence[Example] | None,
        *,
        loss: float | None,
        shown: Tensor,
        inputs: Tensor | None,
    ) -> None:
        """`shown` is what the user gets to see of `predictions`."""
        if references is None and labels is not None:
            references = read_references(self.family, labels)
        arrays = [
            part.tolist() if part is not None and self.keeps_arrays else None
            for part in (shown, labels, inputs)
        ]
        for row, values in enumerate(predictions.tolist()):
            example = Example() if references is None else references[row]
            reference = None if references is None else example.text if self.transcribes else example.label
            answer = (
                self.family.learner.decode_labels([id for id in values if id != IGNORED])
                if self.transcribes
                else values
            )
            kept = (None if array is None else array[row] for array in arrays)
            self.rows.append(Scored(reference, example.language, example.task, answer, loss, *kept))

    def gather(self, processes: Processes) -> None:
        """Processes took the rows in turn, so taking them back in turn restores their order."""
        turns = zip_longest(*processes.gather(self.rows))
        self.rows = [Scored(*row) for turn in turns for row in turn if row is not None]

    @property
    def is_labelled(self) -> bool:
        return bool(self.rows) and all(row.reference is not None for row in self.rows)

    def metrics(self) -> dict[str, float]:
        if self.transcribes:
            examples = [
                Example(str(row.reference), language=row.language, task=row.task) for row in self.rows
            ]
            predictions = [Prediction(row.answer) for row in self.rows]
        else:
            examples = [Example(label=row.reference) for row in self.rows]
            chances = torch.tensor([row.answer for row in self.rows]).softmax(-1)
            predictions = [Prediction(probabilities=tuple(row)) for row in chances.tolist()]
        return dict(assessment_of(self.family.traits, examples, predictions).scores.metrics())


def read_references(family: Family, labels: Tensor) -> list[Example]:
    """What the labels from a user's own collator say. Refuses those that cannot be this model's."""
    if not family.traits.classifies:
        if labels.ndim != 2:
            raise DataError(
                f"The collator's `labels` have the shape {tuple(labels.shape)}, not (rows, tokens)."
            )
        return [
            Example(family.learner.decode_labels([id for id in row if id != IGNORED]))
            for row in labels.tolist()
        ]
    classes, numbers = family.traits.labels, labels.tolist()
    if labels.ndim != 1 or labels.is_floating_point() or not set(numbers) <= set(range(len(classes))):
        raise DataError(
            f"The collator's `labels` are {str(numbers)[:60]}, and must be one whole number a row, "
            f"from 0 to {len(classes) - 1}. Check num_labels, or use eartune.hf.Collator."
        )
    return [Example(label=classes[number]) for number in numbers]


def stacked(rows: Sequence[Any], padding: int) -> NDArray[Any]:
    """One array with a row for each of `rows`, whose lengths may differ."""
    arrays = [np.asarray(row) for row in rows]
    kind = np.float32 if any(array.size and array.dtype.kind == "f" for array in arrays) else np.int64
    whole = np.full(
        (len(arrays), *np.max([array.shape for array in arrays], axis=0).astype(int)), padding, kind
    )
    for row, array in enumerate(arrays):
        whole[row : row + 1][:, *(slice(size) for size in array.shape)] = array
    return whole
