"""Parquet files. Embedded audio stays in the file until it is needed."""

import mmap
import tempfile
import threading
from bisect import bisect_right
from collections import OrderedDict
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from eartune.data.tables.arrow import BATCH_ROWS, batched, explained
from eartune.data.tables.table import Table

# Parquet gives a row only with its whole row group, so recent groups are kept, for all files together.
KEPT_BYTES = 256 << 20
LARGE_GROUP_BYTES = 64 << 20
_kept: OrderedDict[tuple["_Groups", int], pa.Table] = OrderedDict()
_lock = threading.Lock()


def open_parquet(path: Path) -> Table:
    with explained(str(path)):
        file = _open(path)
        batches = file.iter_batches(BATCH_ROWS, use_threads=False)
        return batched(str(path), file.schema_arrow, batches, _Groups(path, file.metadata), path)


def _open(path: Path, metadata: pq.FileMetaData | None = None) -> pq.ParquetFile:
    return pq.ParquetFile(path, metadata=metadata, buffer_size=1 << 20, pre_buffer=False)


class _Groups:
    def __init__(self, path: Path, metadata: pq.FileMetaData) -> None:
        self.path, self.metadata = path.absolute(), metadata
        sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        self.starts = [0, *accumulate(sizes)]
        self.unpacked: dict[int, pa.Table] = {}

    def __getitem__(self, row: slice) -> pa.Table:
        group = bisect_right(self.starts, row.start) - 1
        with explained(str(self.path)):
            large = self.metadata.row_group(group).total_byte_size > LARGE_GROUP_BYTES
            content = self._mapped(group) if large else self._held(group)
        return content.slice(row.start - self.starts[group], 1)

    def _held(self, group: int) -> pa.Table:
        with _lock:
            if (self, group) in _kept:
                _kept.move_to_end((self, group))
                return _kept[self, group]
        with _open(self.path, self.metadata) as file:
            content = file.read_row_group(group, use_threads=False)
        with _lock:
            _kept[self, group] = content
            while sum(kept.get_total_buffer_size() for kept in _kept.values()) > KEPT_BYTES:
                _kept.popitem(last=False)
        return content

    def _mapped(self, group: int) -> pa.Table:
        """pandas writes a million rows as one group. Such a group is unpacked once, to a temporary file."""
        with _lock:
            if group not in self.unpacked:
                with _open(self.path, self.metadata) as file, tempfile.TemporaryFile() as copy:
                    with pa.ipc.new_stream(copy, file.schema_arrow) as writer:
                        for batch in file.iter_batches(BATCH_ROWS, row_groups=[group], use_threads=False):
                            writer.write_batch(batch)
                    copy.flush()
                    memory = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
                self.unpacked[group] = pa.ipc.open_stream(pa.py_buffer(memory)).read_all()
            return self.unpacked[group]
