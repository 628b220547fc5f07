"""Data sets of any kind as something a DataLoader takes, and the loader for scoring."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import islice
from typing import Any

from torch.utils.data import DataLoader, IterableDataset
from transformers import PreTrainedModel, TrainingArguments

from eartune.data.example import Example
from eartune.data.objects import undecoded
from eartune.data.read import all_of, read
from eartune.data.request import Role
from eartune.errors import DataError
from eartune.hf.collator import Collator
from eartune.hf.examples import Read, refuse_errors
from eartune.training.processes import Processes


class Stream(IterableDataset):
    """Every `step`th row of an iterable, from `start` on."""

    def __init__(self, rows: Iterable[object], start: int = 0, step: int = 1) -> None:
        self.rows, self.start, self.step = rows, start, step

    def __iter__(self) -> Iterator[object]:
        return islice(self.rows, self.start, None, self.step)


def is_indexed(data: object) -> bool:
    return isinstance(data, Sized) and hasattr(data, "__getitem__") and not isinstance(data, IterableDataset)


def as_dataset(data: Any, collator: object, *, training: bool) -> Any:
    """A frame or a path becomes a list of rows; eartune's Collator decodes `datasets` audio by itself."""
    if isinstance(data, Mapping) and 0 not in data:
        raise DataError(
            f"The data is a {type(data).__name__} of {', '.join(map(repr, list(data)[:5]))}, and not rows. "
            "Pick one split of it, or make columns into a pandas DataFrame."
        )
    if data is None or not isinstance(collator, Collator):
        return data
    if isinstance(data, str | os.PathLike) or type(data).__name__ == "DataFrame":
        modality = collator._batcher.family.traits.modality
        role: Role = "train" if training else "test"
        try:  # only a target that is needed is looked for by content
            corpus = all_of(read(data, collator._options, modality=modality, role=role))
            refuse_errors(corpus.problems)
            return [Read(example, has_target=True) for example in corpus.examples]
        except DataError:
            corpus = all_of(read(data, collator._options, modality=modality, role=role, need_target=False))
            if training or any(_has_target(example) for example in corpus.examples):
                raise
        refuse_errors(corpus.problems)
        return [Read(example, has_target=False) for example in corpus.examples]
    data = undecoded(data)
    return data if is_indexed(data) or isinstance(data, IterableDataset) else Stream(data)


def _has_target(example: Example) -> bool:
    return example.label is not None if example.audio is None else bool(example.text or example.label_ids)


def scoring_loader(
    data: Any, collator: Any, args: TrainingArguments, processes: Processes, model: PreTrainedModel
) -> DataLoader[Any]:
    """Gives this process's turn of the rows, in order and with none repeated to fill a batch."""
    data = as_dataset(data, collator, training=False)
    columns = None
    if args.remove_unused_columns and not isinstance(collator, Collator):
        columns = {*inspect.signature(model.forward).parameters, "label", "label_ids"}
        if names := getattr(data, "column_names", None):
            data = data.select_columns([name for name in names if name in columns])
    shared = {"batch_size": args.per_device_eval_batch_size, "collate_fn": _ForScoring(collator, columns)}
    if not is_indexed(data):
        # Each loader process would read all of a stream that does not divide itself among them.
        return DataLoader(Stream(data, processes.rank, processes.size), **shared)
    turn = range(processes.rank, len(data), processes.size)
    return DataLoader(data, sampler=turn, num_workers=args.dataloader_num_workers, **shared)


class _ForScoring:
    def __init__(self, collator: Callable[[list[Any]], Any], columns: set[str] | None) -> None:
        self.collator, self.columns = collator, columns

    def __call__(self, rows: Sequence[object]) -> Any:
        collator = self.collator
        if isinstance(collator, Collator) and type(collator).__call__ is Collator.__call__:
            return collator._batcher.collate(rows, to_learn=False)
        return collator([self._used(row) for row in rows])

    def _used(self, row: object) -> object:
        if self.columns is None or not isinstance(row, Mapping):
            return row
        return {name: value for name, value in row.items() if name in self.columns}
