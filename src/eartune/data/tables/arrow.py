"""Arrow tables, in memory or in a file: what `datasets` and Parquet hold their rows in."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from eartune.data.tables.table import Row, Rows, Table
from eartune.errors import DataError

Batches = Iterable[pa.RecordBatch | pa.Table]

BATCH_ROWS = 64  # few, because each may hold a recording


def open_arrow(path: Path) -> Table:
    with explained(str(path)):
        source = pa.memory_map(str(path))
        opener = pa.ipc.open_file if source.read_at(6, 0) == b"ARROW1" else pa.ipc.open_stream
        content = opener(source).read_all()
        content.validate(full=True)
    return table_of(str(path), content, path)


def table_of(name: str, content: pa.Table, path: Path | None = None) -> Table:
    return batched(name, content.schema, content.to_batches(BATCH_ROWS), content, path)


def batched(name: str, schema: pa.Schema, batches: Batches, whole: Any, path: Path | None = None) -> Table:
    """The rows are read from `batches`, and fetched again from `whole`, whose slices are Arrow tables."""

    def fetch(line: int) -> Row:
        return next(_rows(name, [whole[line - 1 : line]]))[1]

    return Table(name, path, _rows(name, batches), label_names=class_names(schema), fetch=fetch)


def _rows(name: str, batches: Batches) -> Rows:
    line = 0
    with explained(name):
        for batch in batches:
            header = batch.schema.names
            for cells in zip(*map(_cells, batch.columns), strict=True):
                line += 1
                yield line, dict(zip(header, cells, strict=True))


def class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column, which `datasets` keeps in the schema."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        labels = {name: f for name, f in features.items() if isinstance(f, dict) and "names" in f}
        return {name: list(map(str, feature["names"])) for name, feature in labels.items()}
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        return {}


def _cells(column: pa.Array | pa.ChunkedArray) -> list[object]:
    return list(map(_cell, column)) if pa.types.is_nested(column.type) else column.to_pylist()


def _cell(value: pa.Scalar) -> object:
    """Lists of numbers become NumPy arrays: as Python floats, samples take eight times the memory."""
    if not value.is_valid:
        return None
    if isinstance(value, pa.StructScalar):
        return {key: _cell(value[key]) for key in value}
    if isinstance(value, pa.ListScalar) and not isinstance(value, pa.MapScalar):
        items = value.values
        if pa.types.is_floating(items.type) or pa.types.is_integer(items.type):
            return items.to_numpy(zero_copy_only=False)
        return _cells(items)
    return value.as_py()


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        reason = str(error).strip().split("\n")[0]
        raise DataError(f"{name} is damaged or cut off: {reason} Copy or write it again.") from error
