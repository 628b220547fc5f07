"""A folder with its own manifest: the hub's `metadata.csv` with `file_name`, or a `manifest.*`."""

import re
from itertools import chain, islice
from pathlib import Path

from eartune.data.corpus import Corpus
from eartune.data.layouts.parts import subfolders, table_stem, tables_in
from eartune.data.request import Request
from eartune.data.tables import names, splits
from eartune.data.tables.formats import open_table
from eartune.data.tables.row_reader import read_table
from eartune.data.tables.table import Row

_MANIFESTS = ("metadata", "manifest")


def read(path: Path, request: Request) -> Corpus | None:
    manifest = next((table for table in tables_in(path) if table_stem(table) in _MANIFESTS), None)
    if manifest is None:
        return None
    table = open_table(manifest, request)
    first = list(islice(table.rows, 1))
    table.rows = chain(first, table.rows)
    header = first[0][1] if first else {}
    in_split_folders = any(
        sum(splits.is_plain(folder.name) for folder in subfolders(top)) > 1 for top in (path, path / "data")
    )
    if (
        in_split_folders
        and "file_name" in header
        and all(names.meaning(name)[0] != "split" for name in header)
    ):
        table.rows = ((line, _with_split(row)) for line, row in table.rows)
    return read_table(table, request, "audiofolder" if "file_name" in header else "table")


def _with_split(row: Row) -> Row:
    folders = re.split(r"[/\\]", str(row.get("file_name")))[:-1]
    return {**row, "split": next(filter(splits.is_plain, folders), "")}
