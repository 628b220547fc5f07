"""The rows that a run was planned on, kept so that it can resume without a recording that has been lost.

The split, the batches and a vocabulary all follow from every row, so a lost one must still hold its place.
"""

import gzip
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eartune.audio.clip import FileClip
from eartune.data.audit import Audit
from eartune.data.audit.measuring import measure_all
from eartune.data.example import Example
from eartune.errors import RowError
from eartune.writing.atomic import explained_write, replacing

FORMAT_VERSION = 1


class _Row(NamedTuple):
    example: Example
    digest: int
    source: int


@dataclass
class PlannedRows:
    folder: Path
    fingerprint: Mapping[str, Any]  # by role; empty unless the run resumes with --skip-bad
    lost: list[Example] = field(default_factory=list)
    _audits: dict[str, Audit] = field(default_factory=dict)

    def completed(self, role: str, audit: Audit) -> Audit:
        """With its lost rows put back. If it differs in any other way, it is given back as it is."""
        if len(audit.examples) < self.fingerprint.get(role, {}).get("rows", 0):
            with suppress(OSError, EOFError, ValueError, KeyError, TypeError, zlib.error):
                audit = self._with_lost(audit, list(_read(self._path(role))))
        self._audits[role] = audit
        return audit

    def _with_lost(self, audit: Audit, planned: list[_Row]) -> Audit:
        present = map(_Row, audit.examples, audit.digests.tolist(), audit.sources.tolist())
        rows, lost, waiting = [], [], next(present, None)
        for row in planned:
            if waiting and (waiting.source, waiting.example.text) == (row.source, row.example.text):
                rows.append(waiting)
                waiting = next(present, None)
            else:
                rows.append(row)
                lost.append(row.example)
        if waiting or not all(isinstance(each, RowError) for each in measure_all(row.audio for row in lost)):
            return audit
        self.lost += lost
        return replace(
            audit,
            rows=max(audit.rows, len(rows)),
            examples=[row.example for row in rows],
            digests=np.array([row.digest for row in rows], np.uint64),
            sources=np.array([row.source for row in rows], np.uint64),
        )

    def write(self, is_new: bool) -> None:
        for role, audit in self._audits.items():
            path = self._path(role)
            if (is_new or not path.exists()) and all(
                isinstance(row.audio, FileClip) for row in audit.examples
            ):
                with explained_write(path), replacing(path) as partial, gzip.open(partial, "wt", 1) as file:
                    print(json.dumps({"format_version": FORMAT_VERSION}), file=file)
                    for row in map(_Row, audit.examples, audit.digests.tolist(), audit.sources.tolist()):
                        print(json.dumps([asdict(row.example), row.digest, row.source]), file=file)

    def _path(self, role: str) -> Path:
        return self.folder / f"{role}.jsonl.gz"


def _read(path: Path) -> Iterator[_Row]:
    with gzip.open(path, "rt") as file:
        if json.loads(file.readline())["format_version"] != FORMAT_VERSION:
            return
        for fields, digest, source in map(json.loads, file):
            ids = fields["label_ids"]
            fields.update(audio=FileClip(**fields["audio"]), label_ids=None if ids is None else tuple(ids))
            yield _Row(Example(**fields), digest, source)
