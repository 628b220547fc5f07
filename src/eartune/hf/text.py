"""Text rows to a batch, through the classifier's own tokenising and padding."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from eartune.data.example import Example, Label
from eartune.errors import DataError
from eartune.families.classifier import record
from eartune.families.classifier.family import ClassifierFamily
from eartune.families.classifier.tokens import Tokens
from eartune.hf.examples import Collated, Read, Rows
from eartune.models.batch import IGNORED
from eartune.progress import note

UNLABELLED = (-1, IGNORED)  # how the test splits of `datasets` and transformers mark a row with no label


class TextBatcher:
    def __init__(self, family: ClassifierFamily, reader: Rows) -> None:
        self.family, self.reader = family, reader

    def length(self, read: Read) -> int:
        return len(self._tokens(read).ids)

    def collate(self, rows: Sequence[Any], *, to_learn: bool) -> Collated:
        reads = self.reader.read(rows)
        batch = self.family.network.batch([self._tokens(read) for read in reads], torch.device("cpu"))
        labels = self.family.labels
        absent = {None, *UNLABELLED} - set(labels)
        if all(read.example.label in absent for read in reads):
            return Collated(batch, None)
        classes = [self._class_of(read.example) for read in reads]
        batch["labels"] = torch.tensor(classes)
        references = [
            replace(read.example, label=labels[at]) for read, at in zip(reads, classes, strict=True)
        ]
        return Collated(batch, references)

    def name_classes(self, reads: Iterable[Read]) -> None:
        """Give a model that was loaded with `num_labels` alone the names that the training rows use."""
        family = self.family
        numbers = tuple(range(len(family.labels)))
        if family.labels != numbers:
            return
        given = (read.example.label for read in reads)
        labels = record.distinct_labels(label for label in given if label is not None)
        if all(family.class_of(label) is not None for label in labels):
            return
        if len(labels) != len(numbers):
            raise DataError(
                f"The training rows have {len(labels)} classes ({record.name_labels(labels)}), and the model "
                f"has {len(numbers)} outputs. Load it with num_labels={len(labels)}."
            )
        family.name_classes(labels)
        note(f"The model's classes are now named, in this order: {record.name_labels(labels)}.")

    def _tokens(self, read: Read) -> Tokens:
        texts = self.family.texts
        if read.tokens is None:
            return texts.encode(read.example, remember=True)
        ids, where = read.tokens.ids, read.example.where
        size = len(self.family.model.get_input_embeddings().weight)
        if not len(ids) or not 0 <= ids.min() <= ids.max() < size:
            raise DataError(
                f"{where}  `input_ids` must hold ids from 0 to {size - 1}. "
                "Make them with the model's own tokenizer, or give the text."
            )
        if texts.limit is not None and len(ids) > texts.limit:
            raise DataError(
                f"{where}  `input_ids` has {len(ids)} tokens, and the model reads at most {texts.limit}. "
                f"Tokenise with truncation=True and max_length={texts.limit}."
            )
        return read.tokens

    def _class_of(self, example: Example) -> int:
        label: Label | None = example.label
        labels = self.family.labels
        # As everywhere in transformers, a number stands for a named class by its place.
        if isinstance(label, int) and isinstance(labels[0], str):
            found = label if label in range(len(labels)) else None
        else:
            found = None if label is None else self.family.class_of(label)
        if found is None:
            raise DataError(
                f"{example.where}  The label {label!r} is not one of the model's classes: "
                f"{record.name_labels(labels)}. Load the model with id2label naming every class."
            )
        return found
