"""A table from a file, whose format is told by its content."""

from pathlib import Path

from eartune.data.request import Request
from eartune.data.tables.delimited import open_delimited
from eartune.data.tables.foreign import advice_on_foreign
from eartune.data.tables.jsonfile import is_json, open_json
from eartune.data.tables.table import Table
from eartune.data.tables.workbook import open_workbook
from eartune.data.textfile import TextFile, open_bytes
from eartune.errors import DataError

# In order of preference, where a folder holds one table in several formats.
TABLE_SUFFIXES = (
    *(".parquet", ".arrow", ".feather", ".jsonl", ".ndjson", ".json"),
    *(".tsv", ".csv", ".psv", ".xlsx", ".xlsm", ".xls", ".ods", ".txt"),
)


def table_suffix(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix.lower()


def open_table(path: Path, request: Request) -> Table:
    with open_bytes(path) as raw:
        head = raw.read(512)
    if head.startswith(b"PAR1") and not head[4:5].isalnum():
        from eartune.data.tables.parquet import open_parquet  # pyarrow is slow to import

        return open_parquet(path)
    if head.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        from eartune.data.tables.arrow import open_arrow

        return open_arrow(path)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(path, request)
    if head[257:263] in (b"ustar\0", b"ustar "):
        raise DataError(f"{path} is an archive. Unpack it, and give the folder.")
    if head.startswith(b"version https://git-lfs"):
        raise DataError(f"{path} only points to its content. Fetch that with `git lfs pull`.")
    if (advice := advice_on_foreign(path, head)) is not None:
        raise DataError(f"{path} {advice}")
    file = TextFile(path, request.options.encoding)
    return open_json(file, request) if is_json(file) else open_delimited(file, request)
