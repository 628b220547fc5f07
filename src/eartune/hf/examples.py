"""A few Python rows at a time, as examples. Token ids and features, which only the bridge takes, are read here."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from eartune.data.example import Example, Problem
from eartune.data.markers import as_taught
from eartune.data.objects import as_row
from eartune.data.objects.converter import RowConverter
from eartune.data.request import Modality, Request
from eartune.data.tables import names
from eartune.data.tables.table import Row, shown
from eartune.data.tables.values import as_label, as_vector, is_array, is_blank, is_missing, unpadded
from eartune.errors import DataError, RowError
from eartune.models.batch import Batch
from eartune.options import DataOptions

MOST_CHANNELS = 8  # a matrix that is wider both ways holds features, not audio
_LABEL_COLUMNS = ("labels", "label", "label_ids")
_BESIDE_FEATURES = ("text", "label", "language", "task")


class Read(NamedTuple):
    example: Example
    has_target: bool
    processed: Batch | None = None  # `input_features` or `input_ids`, without a leading axis or padding
    is_normalised: bool = False  # its samples are a processor's `input_values`


class Collated(NamedTuple):
    batch: Batch
    references: list[Example] | None  # the user's own texts or labels; None where the rows have none


def refuse_errors(problems: Iterable[Problem]) -> None:
    for problem in problems:
        if problem.severity == "error":
            raise DataError(str(problem))


class RowReader:
    """Columns are found once for each form of row, so training and test rows may differ in form."""

    def __init__(self, modality: Modality, options: DataOptions) -> None:
        self.request = Request(options, modality, need_target=False)
        self._converters: dict[tuple[str, ...], RowConverter] = {}

    def read(self, items: Sequence[object]) -> list[Read]:
        keep_markers = self.request.options.keep_markers
        return [
            read._replace(example=as_taught(read.example, keep_markers)) for read in self._as_given(items)
        ]

    def _as_given(self, items: Sequence[object]) -> list[Read]:
        if len(reads := [item for item in items if isinstance(item, Read)]) == len(items):  # from a file
            return reads
        try:
            rows = [self._named(as_row(item)) for item in items]
            return [self._read(row, rows) for row in rows]
        except RowError as error:
            raise DataError(f"A row cannot be used. {error.message} {error.fix}".strip()) from None

    def _read(self, row: Row, batch: Sequence[Row]) -> Read:
        is_text = self.request.modality == "text"
        if row.keys() <= set(_LABEL_COLUMNS):
            raise DataError(
                "The rows hold no audio or text. The stock Trainer removes raw columns unless its "
                "arguments say remove_unused_columns=False."
            )
        if is_text and "input_ids" in row:
            return self._tokenised(row)
        if (form := tuple(row)) not in self._converters:
            alike = [self._without_features(other) for other in batch if tuple(other) == form]
            self._converters[form] = RowConverter(alike, self.request.options, self.request.modality)
        convert = self._converters[form]
        found = convert(self._without_features(row))
        if isinstance(found, Problem):
            raise DataError(f"{_name(row)}  {found.message} {found.fix}".strip())
        example = replace(found, file=_name(row))
        if is_text:
            return Read(example, example.label is not None)

        cells = {role: row.get(column) for role, column in convert.columns.items()}
        targets = [cells[role] for role in ("text", "label_ids") if role in cells]
        if targets and all(map(is_missing, targets)):
            raise DataError(f"{example.where}  It has no transcript. Fill it in, or leave the row out.")
        if "input_features" in row:
            return Read(replace(example, audio=None), bool(targets), {"input_features": _features(row)})
        return Read(example, bool(targets), is_normalised=is_blank(cells.get("audio")))

    def _named(self, row: Row) -> Row:
        """Tuples are read by position where they could not be by content: a batch may be a single row."""
        if not row or not all(name.isdigit() for name in row) or self.request.named_columns:
            return row
        first, *others = row.values()
        is_text = self.request.modality == "text"
        target = {
            "label" if is_text else "text" if isinstance(last, str) else "labels": last
            for last in others[-1:]
        }
        if isinstance(first, Mapping) and first.keys() & {"input_ids", "input_values", "input_features"}:
            return {**first, **target}
        if is_text and isinstance(first, str) and len(others) <= 2:
            return {"text": first, **({"pair": others[0]} if len(others) == 2 else {}), **target}
        if is_text and is_array(first):
            # Of a mask and token types, in either order, the mask has more ones.
            extras = sorted(others[:-1], key=lambda cell: -np.count_nonzero(as_vector(cell, "mask") == 1))
            return {
                "input_ids": first,
                **dict(zip(("attention_mask", "token_type_ids"), extras, strict=False)),
                **target,
            }
        if not is_text and len(shape := getattr(first, "shape", ())) > 1 and min(shape[-2:]) > MOST_CHANNELS:
            return {"input_features": first, **target}
        return row

    def _tokenised(self, row: Row) -> Read:
        named = self.request.options.label_column
        column = named or next((name for name in _LABEL_COLUMNS if name in row), "")
        label = as_label(row.get(column))
        tokens = {
            name: torch.tensor(unpadded(as_vector(row[name], name), row.get("attention_mask"))).int()
            for name in ("input_ids", "token_type_ids")
            if name in row
        }
        return Read(Example(label=label, file=_name(row)), label is not None, tokens)

    def _without_features(self, row: Row) -> Row:
        """The label side of a row with `input_features`, beside a stand-in for the audio that readers want."""
        if self.request.modality != "speech" or "input_features" not in row:
            return row
        named = self.request.named_columns.values()
        kept = {
            name: row[name] for name in row if name in named or names.meaning(name)[0] in _BESIDE_FEATURES
        }
        return {**kept, "input_values": np.zeros(1, np.float32)}


def _features(row: Row) -> Tensor:
    try:
        given = row["input_features"]
        features = (
            given.detach().cpu() if torch.is_tensor(given) else torch.tensor(np.asarray(given))
        ).float()
    except (TypeError, ValueError):
        raise RowError("bad_value", "`input_features` is not an array of numbers.") from None
    if features.ndim == 3 and len(features) == 1:
        features = features[0]
    if features.ndim != 2:
        message = f"`input_features` has the shape {tuple(features.shape)}."
        raise RowError(
            "bad_shape", message, "Give each row one matrix, with or without a leading axis of one."
        )
    return features[torch.from_numpy(unpadded(np.arange(len(features)), row.get("attention_mask")))]


def _name(row: Row) -> str:
    """A collator is not told where its rows came from, so they are named by what they hold."""
    cells = [cell.get("path") if isinstance(cell, Mapping) else cell for cell in row.values()]
    words = [shown(os.fspath(cell)) for cell in cells if isinstance(cell, str | os.PathLike)]
    return f"The row with {' and '.join(words[:2])}:" if words else "A row:"
