"""The way in for all data: a path, a hub name or a Python object becomes a `Corpus`."""

import os
from collections.abc import Mapping, Sized
from dataclasses import replace
from itertools import islice

from eartune import progress
from eartune.data.channels import on_chosen_channels
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.data.layouts import sidecars
from eartune.data.layouts.hub import read_hub
from eartune.data.layouts.registry import read_path
from eartune.data.merge import combine, merged
from eartune.data.objects import is_a, read_object, table_of_object
from eartune.data.request import Modality, Request, Role
from eartune.data.stream import held_bytes
from eartune.data.tables import splits
from eartune.data.tables.formats import open_table
from eartune.data.tables.row_reader import RowReader, with_one_label_type
from eartune.data.tables.table import Row
from eartune.errors import BadRowsError, DataError, RowError
from eartune.options import DataOptions
from eartune.paths import expanded, is_folder

MAX_DRAINED_ROWS = 1_000_000
MAX_DRAINED_BYTES = 4 << 30
_MUST_END = "data to score must end. Take a part of it, with itertools.islice or .take()."


def read(
    data: object,
    options: DataOptions,
    *,
    modality: Modality | None = None,
    role: Role = "train",
    need_target: bool = True,
) -> Corpus:
    """`role` picks among a corpus's own splits, unless `options.split` does.

    Rows that give no example become `Corpus.problems`. Audio is found, and not checked.
    """
    corpus = on_chosen_channels(_read(data, Request(options, modality, role, need_target)), options)
    corpus.text_is_named = options.text_column is not None
    if options.split is not None and corpus.split is None:
        progress.warn(f"{corpus.name} has no splits of its own, so all of it is read in spite of --split.")
    if options.tier and role == "train" and sidecars.LAYOUT not in corpus.layout:
        progress.warn(f"{corpus.name} has no tiers, so all of it is read in spite of --tier.")
    if modality == "text" and any(example.audio is not None for example in corpus.examples):
        raise DataError(
            f"{corpus.name} holds recordings, and the model classifies text. Choose a speech model."
        )
    return corpus


def _read(data: object, request: Request, name: str | None = None) -> Corpus:
    if isinstance(data, str | os.PathLike):
        if not (name := os.fsdecode(data)).strip():
            raise DataError("The data's path is empty. Give a manifest, a corpus folder or a hub data set.")
        path = expanded(name)
        corpus = read_path(path, request) if os.path.lexists(path) else read_hub(name, request)
    elif isinstance(data, list | tuple) and data and all(map(is_source, data)):
        names = [f"{type(source).__name__} {place}" for place, source in enumerate(data, 1)]
        corpus = combine([_read(source, request, name) for source, name in zip(data, names, strict=True)])
    elif isinstance(data, Mapping) and _holds_splits(data):
        chosen = splits.choose(type(data).__name__, list(data), request)
        corpus = combine([_read(data[split], request, f"the {split} split") for split in chosen])
        corpus.split, corpus.splits = "+".join(chosen), splits.roles_among(data)
    else:
        corpus = read_object(data, request, name)
    corpus.examples = with_one_label_type(corpus.examples)
    return corpus


def is_source(item: object) -> bool:
    """Whether an item of a list is a whole source and not a row."""
    if isinstance(item, list):
        return bool(item) and (
            all(isinstance(i, Mapping) for i in item) or all(isinstance(i, tuple) for i in item)
        )
    return (
        isinstance(item, str | os.PathLike)
        or hasattr(item, "__next__")
        or is_a(item, "pandas", "DataFrame")
        or is_a(item, "polars", "DataFrame", "LazyFrame")
        or is_a(item, "datasets", "Dataset", "IterableDataset", "DatasetDict", "IterableDatasetDict")
        or is_a(item, "torch.utils.data", "Dataset")
    )


def _holds_splits(data: Mapping[object, object]) -> bool:
    named = any(isinstance(key, str) and splits.role_of(key) for key in data)
    sources = all(isinstance(key, str) and is_source(value) for key, value in data.items())
    return (named and sources) or is_a(data, "datasets", "DatasetDict", "IterableDatasetDict")


def all_of(corpus: Corpus) -> Corpus:
    """A stream read to its end, as scoring needs it."""
    if corpus.stream is None:
        return corpus
    chunks, rows, size = [], 0, 0
    for chunk in corpus.stream.chunks():
        chunks.append(chunk)
        rows += len(chunk.examples) + len(chunk.problems)
        size += sum(map(held_bytes, chunk.examples))
        if rows > MAX_DRAINED_ROWS or size > MAX_DRAINED_BYTES:
            raise DataError(
                f"{corpus.name} has not ended after {rows:,} rows and {size / 2**30:.1f} GB of audio, and "
                + _MUST_END
            )
    whole = merged(chunks)
    return replace(corpus, examples=whole.examples, problems=whole.problems, stream=None)


def read_scored(data: object, options: DataOptions) -> list[tuple[Example, str]]:
    """Each row's reference, with what a system made of it."""
    request = Request(options, role="test", scored=True)
    if isinstance(data, str | os.PathLike):
        path = expanded(data)
        table = open_table(path / "predictions.jsonl" if is_folder(path) else path, request)
    else:
        table = table_of_object(data)
    reader = RowReader(table, request)
    limit = None if isinstance(data, str | os.PathLike | Sized) else MAX_DRAINED_ROWS + 1
    found = [(reader.split_of(row), *_scored(reader, line, row)) for line, row in islice(table.rows, limit)]
    if len(found) == limit:
        raise DataError(f"{table.name} has not ended after {MAX_DRAINED_ROWS:,} rows, and {_MUST_END}")
    names = {name for name, _, _ in found if name}
    kept = {"", *(table.choose(names, request) if names else ())}
    rows = [(outcome, hypothesis) for name, outcome, hypothesis in found if name in kept]
    problems = reader.gathered([outcome for outcome, _ in rows], "table").problems
    if errors := [str(problem) for problem in problems if problem.severity == "error"]:
        more = [f"and {len(errors) - 20:,} more."] if len(errors) > 20 else []
        raise BadRowsError("\n".join(["Some rows cannot be scored:", *errors[:20], *more]))
    return [(outcome, hypothesis) for outcome, hypothesis in rows if isinstance(outcome, Example)]


def _scored(reader: RowReader, line: int, row: Row) -> tuple[Example | Problem, str]:
    try:
        if (hypothesis := reader.text(row, "hypothesis", "hypothesis")) is None:
            raise RowError("missing_hypothesis", "The row has no hypothesis.", 'Write "" for no output.')
    except RowError as error:
        return Problem.of(error, reader.table.name, line), ""
    return reader.convert(line, row), hypothesis
