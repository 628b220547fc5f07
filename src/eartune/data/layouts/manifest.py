"""A table that lists the rows: any file that is given, or the one that a folder calls its manifest."""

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


def table_file(path: Path, request: Request) -> Corpus | None:
    if path.is_dir():
        return None
    corpus = read_table(open_table(path, request), request)
    corpus.layout = "NeMo manifest" if corpus.columns.get("audio") == "audio_filepath" else "table"
    return corpus


def audiofolder(path: Path, request: Request) -> Corpus | None:
    """The hub's `metadata.csv` with `file_name`, or a `manifest.*`."""
    manifest = next((table for table in tables_in(path) if table_stem(table) in _MANIFESTS), None)
    if manifest is None:
        return None
    table = open_table(manifest, request)
    first = list(islice(table.rows, 1))
    table.rows = chain(first, table.rows)
    header = first[0][1] if first else {}
    folders = (sum(splits.is_plain(f.name) for f in subfolders(top)) for top in (path, path / "data"))
    if "file_name" in header and max(folders) > 1 and all(names.meaning(n)[0] != "split" for n in header):
        table.rows = ((line, _with_split(row)) for line, row in table.rows)
    return read_table(table, request, "audiofolder" if "file_name" in header else "table")


def _with_split(row: Row) -> Row:
    folders = re.split(r"[/\\]", str(row.get("file_name")))[:-1]
    return {**row, "split": next(filter(splits.is_plain, folders), "")}
