"""Common Voice releases: `train.tsv` beside `clips/`, the first one's `cv-valid-train.csv`, and `ss-corpus-*.tsv`."""

from itertools import islice
from pathlib import Path

from eartune.data.layouts.dialects import spontaneous
from eartune.data.layouts.parts import Parts, subfolders
from eartune.data.request import Request
from eartune.data.textfile import open_bytes
from eartune.errors import DataError

LAYOUT = "Common Voice"
_ON_REQUEST = ("validated", "other", "invalidated")


def read(path: Path, request: Request) -> Parts | None:
    if (path / "cv-valid-train.csv").is_file():
        names = {
            table.stem.removeprefix("cv-").removeprefix("valid-"): table for table in path.glob("cv-*.csv")
        }
        return Parts({name: [table] for name, table in names.items()}, LAYOUT)
    if answers := sorted(path.glob(f"{spontaneous.PREFIX}*.tsv")):
        return Parts({"": answers})
    if not _is_release(path):
        languages = [folder for folder in subfolders(path)[:300] if _is_release(folder)]
        if len(languages) > 1:
            listed = ", ".join(folder.name for folder in languages)
            raise DataError(f"{path} holds Common Voice in several languages. Give their folders: {listed}.")
        return Parts({"": languages}) if languages else None
    tables = {name: path / f"{name}.tsv" for name in ("train", "dev", "test", *_ON_REQUEST)}
    found = {name: [table] for name, table in tables.items() if _has_rows(table)}
    if request.options.split is None and "train" not in found and found.keys() <= set(_ON_REQUEST):
        found = {"validated": [tables["validated"]]}  # a delta release has no splits
    return Parts(found, LAYOUT) if found else None


def _is_release(folder: Path) -> bool:
    for table in (folder / "validated.tsv", folder / "train.tsv"):
        if table.is_file():
            with open_bytes(table) as file:
                return b"client_id" in file.read(100)
    return False


def _has_rows(table: Path) -> bool:
    if not table.is_file():
        return False
    with open_bytes(table) as file:
        return any(line.strip() for line in islice(file.read(1 << 16).splitlines(), 1, None))
