"""Rows to a batch, through the family's own collation."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.errors import DataError
from eartune.families.family import Family
from eartune.families.learner import Item
from eartune.hf.examples import Collated, Read, RowReader, refuse_errors
from eartune.models.batch import IGNORED
from eartune.options import SAMPLING_RATE, TrainSettings
from eartune.training.prefetch import load_samples

CPU = torch.device("cpu")
UNLABELLED = (-1, IGNORED)  # how the test splits of `datasets` and transformers mark a row with no label


class SpeechBatcher:
    def __init__(self, family: Family, reader: RowReader) -> None:
        self.family, self.reader = family, reader
        self.settings: TrainSettings | None = None  # holds the language detected, if nothing names one

    def length(self, read: Read) -> int:
        return read.processed["input_features"].numel() if read.processed else len(load_samples(read.example))

    def collate(self, rows: Sequence[object], *, to_learn: bool) -> Collated:
        """A row that cannot be learnt from can often still be scored, so only `to_learn` refuses it."""
        reads, learner = self.reader.read(rows), self.family.learner
        if len({read.processed is None for read in reads}) > 1:
            raise DataError("Some rows hold `input_features` and others audio. Give all rows in one form.")
        clips = [None if read.processed else load_samples(read.example) for read in reads]
        examples = [
            replace(
                self._with_text(read.example), seconds=None if clip is None else len(clip) / SAMPLING_RATE
            )
            for read, clip in zip(reads, clips, strict=True)
        ]
        if self.settings is None:
            self.settings = (
                TrainSettings() if reads[0].processed else learner.settle(examples, TrainSettings())
            )
        language = None if self.family.traits.language else self.settings.language

        items = []
        for read, example, clip in zip(reads, examples, clips, strict=True):
            if not example.language and not example.label_ids:
                example = replace(example, language=language)
            refuse_errors(learner.faults(example if to_learn else replace(example, text=""), self.settings))
            processed = {"input_values": torch.tensor(clip)} if read.is_normalised else read.processed
            items.append(Item(Unit((example,), example.seconds or 0.0), clip, processed))
        references = [replace(item.unit.example, audio=None, label_ids=None) for item in items]
        return Collated(
            learner.collate(items, CPU), references if all(read.has_target for read in reads) else None
        )

    def _with_text(self, example: Example) -> Example:
        """Labels are read and spelt again, which gives them the start and end that decoding expects."""
        if example.label_ids is None or example.text:
            return example
        try:
            return replace(example, text=self.family.learner.decode_labels(example.label_ids))
        except DataError as error:
            raise DataError(f"{example.where}  {error}") from error


class TextBatcher:
    settings = None

    def __init__(self, family: Family, reader: RowReader) -> None:
        self.family, self.reader = family, reader

    def length(self, read: Read) -> int:
        return (
            len(read.processed["input_ids"])
            if read.processed
            else int(self.family.learner.length(read.example))
        )

    def collate(self, rows: Sequence[object], *, to_learn: bool) -> Collated:
        reads, classes = self.reader.read(rows), self.family.traits.labels
        is_labelled = not {read.example.label for read in reads} <= {None, *UNLABELLED} - set(classes)
        items = []
        for read in reads:
            label = read.example.label if is_labelled else None
            # As everywhere in transformers, a number stands for a named class by its place.
            if isinstance(label, int) and isinstance(classes[0], str):
                label = classes[label] if label in range(len(classes)) else label
            items.append(Item(Unit((replace(read.example, label=label),), 0), None, read.processed))
        batch = self.family.learner.collate(items, CPU)
        if not is_labelled:
            return Collated(batch, None)
        places = batch["labels"].tolist()
        return Collated(
            batch, [replace(read.example, label=classes[at]) for read, at in zip(reads, places, strict=True)]
        )
