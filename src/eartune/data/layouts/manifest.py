"""Any table in a file, NeMo's manifests among them, or a folder that holds just one."""

from pathlib import Path

from eartune.data.corpus import Corpus
from eartune.data.layouts.parts import SHARD, Parts, data_tables_in, table_stem
from eartune.data.request import Request
from eartune.data.tables.formats import open_table
from eartune.data.tables.row_reader import read_table


def read(path: Path, request: Request) -> Corpus | Parts | None:
    if not path.is_dir():
        corpus = read_table(open_table(path, request), request)
        corpus.layout = "NeMo manifest" if corpus.columns.get("audio") == "audio_filepath" else "table"
        return corpus
    tables = data_tables_in(path)
    shards = {(SHARD.sub("", table_stem(table)), table.suffix) for table in tables}
    if len(tables) == 1 or (len(shards) == 1 and tables[0].suffix != ".txt"):
        return Parts({"": tables})
    return None
