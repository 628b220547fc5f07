"""Frames, lists, data sets and generators. Their libraries are recognised without being imported."""

import dataclasses
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any, TypeGuard

from eartune import progress
from eartune.data.corpus import Corpus
from eartune.data.example import Problem
from eartune.data.request import Request
from eartune.data.stream import BUFFER_ROWS, read_stream
from eartune.data.tables.row_reader import read_table
from eartune.data.tables.table import Row, Rows, Table, numbered, shown
from eartune.data.tables.values import is_array, is_missing
from eartune.errors import DataError, RowError


def is_a(value: object, library: str, *classes: str) -> TypeGuard[Any]:
    """An object of a library that was never imported cannot exist."""
    return library in sys.modules and isinstance(
        value, tuple(getattr(sys.modules[library], c) for c in classes)
    )


def read_object(data: object, request: Request, name: str | None = None) -> Corpus:
    kind = type(data).__name__
    name = name or kind
    if is_a(data, "torch.utils.data", "DataLoader"):
        raise DataError("The data is a DataLoader, and eartune makes its own batches. Give loader.dataset.")
    if table := _as_table(data, name):
        return read_table(table, request, layout=kind)
    is_iterable = isinstance(data, Iterable) and not isinstance(data, bytes | bytearray)
    if is_iterable or callable(data):  # a generator function can begin again
        return read_stream(lambda: _streamed(name, data), request, once=isinstance(data, Iterator))
    raise DataError(
        f"Data cannot be given as {kind}. Give a path, a frame, a Dataset, or a list or iterable of rows."
    )


def table_of_object(data: Any) -> Table:
    """All the rows of any object, however many."""
    name = type(data).__name__
    return _as_table(data, name) or _streamed(name, data)


def _as_table(data: object, name: str) -> Table | None:
    """None for what has no known length."""
    if is_a(data, "pandas", "Series") or is_a(data, "polars", "Series"):
        return _listed(name, data.to_list())
    if is_a(data, "pandas", "DataFrame"):
        return _of_pandas(data, name)
    if is_a(data, "polars", "DataFrame", "LazyFrame"):
        data = data.lazy().collect().to_arrow()
    if is_a(data, "pyarrow", "Table") or (
        is_a(data, "datasets", "Dataset") and data.format["type"] != "custom"
    ):
        return _of_arrow(name, data)
    if isinstance(data, Mapping):
        return _of_columns(data, name)
    if isinstance(data, list | tuple | set | frozenset):
        return _listed(name, sorted(data, key=repr) if isinstance(data, set | frozenset) else data)
    streamed = is_a(data, "torch.utils.data", "IterableDataset") or is_a(data, "datasets", "IterableDataset")
    if (
        isinstance(data, Sized)
        and hasattr(data, "__getitem__")
        and not streamed
        and not isinstance(data, bytes)
    ):
        return _indexed(name, data)
    return None


def as_row(item: object) -> Row:
    if isinstance(item, Mapping):
        return {str(key): value for key, value in item.items()}
    if hasattr(item, "_asdict"):
        return item._asdict()
    if is_a(item, "pandas", "Series"):
        return as_row(dict(item.items()))
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    if isinstance(item, str | bytes | os.PathLike):
        return {"1": item}
    if is_array(item) and len(item) <= 100:
        return numbered(list(item))
    fix = 'Give each row as a dict, such as {"audio": ..., "text": ...}, or as a tuple.'
    raise RowError("malformed_row", f"The row is {shown(item)}.", fix)


def _listed(name: str, items: Iterable[Any], fetch: Callable[[int], Row] | None = None) -> Table:
    """With `fetch`, the items are the lines to fetch."""

    def rows() -> Rows:
        for line, item in enumerate(items, 1):
            try:
                yield line, (fetch or as_row)(item)
            except RowError as error:
                table.problems.append(Problem.of(error, name, line))
                # An endless source of such items would never give a row.
                if not fetch and len(table.problems) > BUFFER_ROWS:
                    raise DataError(str(table.problems[-1])) from None

    table = Table(name, rows=rows(), fetch=fetch)
    return table


def _streamed(name: str, source: Any) -> Table:
    """`source` is an iterable, or a function that makes one."""

    def items() -> Iterator[object]:
        line = 1
        try:
            for item in undecoded(source) if isinstance(source, Iterable) else source():
                yield item
                line += 1
        except Exception as error:
            raise DataError(f"{name}:{line}  The source raised {type(error).__name__}: {error}") from error

    table = _listed(name, items())
    if is_a(source, "datasets", "IterableDataset") and source.features:
        from eartune.data.tables.arrow import class_names

        table.label_names = class_names(source.features.arrow_schema)
    return table


def _indexed(name: str, dataset: Any) -> Table:
    """A map-style data set: each item is read once now, and again whenever its audio is needed."""
    lock = threading.Lock()  # users' data sets share file handles and frames between calls

    def fetch(line: int) -> Row:
        try:
            with lock:
                item = dataset[line - 1]
        except Exception as error:
            message = f"{name}[{line - 1}] raised {type(error).__name__}: {error}"
            raise RowError(
                "unreadable_row", message, "Mend the row, or the data set's __getitem__."
            ) from error
        return as_row(item)

    def lines() -> Iterator[int]:
        with progress.task(f"Reading {name}", len(dataset)) as advance:
            for line in range(1, len(dataset) + 1):
                yield line
                advance()

    return _listed(name, lines(), fetch)


def _of_pandas(frame: Any, name: str) -> Table:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # a named index may hold the paths
    header = [str(column) for column in frame.columns]
    if list(frame.columns) == list(range(len(header))):
        header = list(numbered(header))
    rows = enumerate(frame.itertuples(index=False, name=None), 1)
    filled = ((line, cells) for line, cells in rows if not all(map(is_missing, cells)) or len(cells) == 1)
    return Table(name, rows=((line, dict(zip(header, cells, strict=True))) for line, cells in filled))


def _of_columns(columns: Mapping[object, object], name: str) -> Table:
    lengths = {len(cells) if is_array(cells) else None for cells in columns.values()}
    if len(lengths) != 1 or None in lengths:
        raise DataError("A dict must hold columns of equal length. Put a single row in a list: [row].")
    rows = zip(*columns.values(), strict=True)
    return _listed(name, (dict(zip(columns, cells, strict=True)) for cells in rows))


def _of_arrow(name: str, content: Any) -> Table:
    from eartune.data.tables import arrow  # pyarrow is slow to import

    if is_a(content, "pyarrow", "Table"):
        return arrow.table_of(name, content)
    stored = content.with_format("arrow")  # as stored, so that audio is not decoded, which needs torchcodec
    return arrow.batched(name, content.features.arrow_schema, stored.iter(arrow.BATCH_ROWS), stored)


def undecoded(data: Any) -> Any:
    """A `datasets` object that gives its audio as stored, since decoding needs torchcodec."""
    if is_a(data, "datasets", "Dataset", "IterableDataset"):
        for column, feature in dict(data.features or {}).items():
            if is_a(feature, "datasets", "Audio") and feature.decode:
                data = data.cast_column(column, sys.modules["datasets"].Audio(decode=False))
    return data
