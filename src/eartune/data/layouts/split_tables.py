"""A folder of tables named for their splits: `train.csv`, `dev.jsonl`, `data/test-00000-of-00002.parquet`."""

import re
from pathlib import Path

from eartune.data.layouts.parts import SHARD, Parts, data_tables_in, table_stem, tables_in
from eartune.data.request import Request
from eartune.data.tables import splits
from eartune.data.tables.paths import AUDIO_SUFFIXES

_LEFT_BY_A_RUN = re.compile(r"[_.-](logs?|config|args|stats|results|metrics)$")  # train_log.txt


def read(path: Path, request: Request) -> Parts | None:
    for folder in (path, path / "data"):
        found: dict[str, list[Path]] = {}
        for table in tables_in(folder):
            stem = table_stem(table)
            if not splits.role_of(stem) or _is_transcript(table) or _LEFT_BY_A_RUN.search(stem):
                continue
            name = SHARD.sub("", stem) if "-of-" in stem or splits.is_plain(SHARD.sub("", stem)) else stem
            shards = found.setdefault(name, [])
            if not shards or _form(shards[0]) == _form(table):  # else the same rows in another format
                shards.append(table)
        # Beside metadata.csv, a test.csv is not the corpus.
        others = (table for table in data_tables_in(folder) if not splits.role_of(table_stem(table)))
        lacks_training = request.role == "train" and "train" not in splits.roles_among(found)
        if found and not (lacks_training and request.options.split is None and any(others)):
            return Parts(found)
    return None


def _form(table: Path) -> list[str]:
    return table.suffixes[-2 if table.suffix == ".gz" else -1 :]


def _is_transcript(table: Path) -> bool:
    if table.suffix.lower() == ".txt" and not splits.is_plain(table.stem) and table.stem[-1:].isdigit():
        return True  # train_0413.txt
    return table.suffix in (".txt", ".json") and any(table.with_suffix(s).exists() for s in AUDIO_SUFFIXES)
