"""Folders that only say where the parts of a corpus lie. Each part is then read in its own layout."""

import re
from pathlib import Path

from eartune import progress
from eartune.data import timed
from eartune.data.layouts import sidecars
from eartune.data.layouts.parts import Parts, data_tables_in, subfolders, table_stem, tables_in
from eartune.data.request import Request
from eartune.data.tables import splits
from eartune.data.tables.paths import AUDIO_SUFFIXES, is_audio_name

_SHARD = re.compile(r"[-_.]?\d+(-of-\d+.*)?$")
_LEFT_BY_A_RUN = re.compile(r"[_.-](logs?|config|args|stats|results|metrics)$")  # train_log.txt


def saved_dataset(path: Path, request: Request) -> Parts | None:
    """What `datasets` writes with `save_to_disk`. Reading it needs only pyarrow."""
    if (path / "dataset_dict.json").is_file():
        found = {folder.name: shards for folder in subfolders(path) if (shards := _shards(folder))}
    else:
        found = {"": shards} if (shards := _shards(path)) else {}
    return Parts(found, "saved data set") if found else None


def _shards(folder: Path) -> list[Path]:
    return sorted(folder.glob("data-*-of-*.arrow")) if (folder / "state.json").is_file() else []


def split_tables(path: Path, request: Request) -> Parts | None:
    """Tables named for their splits: `train.csv`, `dev.jsonl`, `data/test-00000-of-00002.parquet`."""
    for folder in (path, path / "data"):
        found: dict[str, list[Path]] = {}
        for table in tables_in(folder):
            stem = table_stem(table)
            if not splits.role_of(stem) or _is_transcript(table) or _LEFT_BY_A_RUN.search(stem):
                continue
            name = _SHARD.sub("", stem) if "-of-" in stem or splits.is_plain(_SHARD.sub("", stem)) else stem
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


def split_folders(path: Path, request: Request) -> Parts | None:
    """Folders named for their splits, each in any layout: `train/` and `test/`, or `dev-clean/`."""
    folders = subfolders(path)
    found = {folder.name: [folder] for folder in folders if splits.role_of(folder.name)}
    if len(splits.roles_among(found)) > 1 or "train" in found:
        left = [
            folder.name for folder in folders if folder.name not in found and sidecars.has_transcripts(folder)
        ]
        if left and request.role == "train":
            progress.warn(
                f"{path} is read by its splits, which leaves out the recordings in {', '.join(left[:10])}. "
                "To use such a folder, give it as another source."
            )
        return Parts(found)
    # One speaker called Val among many is no split, and nor is a test/ beside loose recordings.
    alone = len(folders) == len(found) > 0 and not any(is_audio_name(entry.name) for entry in path.iterdir())
    return Parts(found) if alone else None


def one_table(path: Path, request: Request) -> Parts | None:
    """A folder that holds a single table, or the shards of one."""
    tables = data_tables_in(path)
    shards = {(_SHARD.sub("", table_stem(table)), table.suffix) for table in tables}
    is_one = len(tables) == 1 or (len(shards) == 1 and tables[0].suffix != ".txt")
    return Parts({"": tables}) if is_one else None


def wrapper(path: Path, request: Request) -> Parts | None:
    """A folder that holds nothing but another, as unpacking an archive leaves it."""
    inner = subfolders(path)
    if len(inner) != 1 or data_tables_in(path):
        return None
    beside = (entry.name.lower() for entry in path.iterdir())
    if any(is_audio_name(name) or name.endswith((*timed.SUFFIXES, ".lab")) for name in beside):
        return None
    return Parts({"": inner})
