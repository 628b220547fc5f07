"""Measures of audio files, kept between runs by path, size and time. Losing the cache costs only time."""

import hashlib
import os
import sqlite3
import struct
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from eartune.audio.clip import FileClip
from eartune.audio.encoded import file_status
from eartune.audio.measure import Measure
from eartune.paths import cache_folder

# Part of the file's name, so that versions never read each other's entries. Raise it when measuring changes.
FORMAT_VERSION = 2
LOCK_WAIT_SECONDS = 5.0
_IF_MISSING = "Correct the path. If a manifest's paths start from another folder, name it with --audio-root."
_MEASURE = struct.Struct("<dIIdddQQ?")


class Key(NamedTuple):
    place: bytes  # which audio; a file that has changed takes over its old entry
    stamp: int  # which state of it


def key_of(clip: FileClip) -> Key:
    status = file_status(clip.path, _IF_MISSING)
    which = f"{clip.start} {clip.end} {clip.channel} {clip.path}"
    place = hashlib.blake2b(os.fsencode(which), digest_size=16).digest()
    return Key(place, zlib.crc32(f"{status.st_size} {status.st_mtime_ns}".encode() + place))


class MeasureCache:
    """SQLite does the locking between processes. Each call is one short transaction."""

    def __init__(self) -> None:
        self._path = cache_folder() / f"audio-v{FORMAT_VERSION}.sqlite"
        self._is_usable = True

    def get(self, keys: Sequence[Key]) -> dict[Key, Measure]:
        rows = self._execute("SELECT entry, sum FROM measures WHERE place = ?", [key[:1] for key in keys])
        # The sum starts from the stamp, so it fails for a changed file and for a damaged entry alike.
        return {
            key: Measure(*_MEASURE.unpack(row[0]))
            for key, row in zip(keys, rows, strict=False)
            if row and isinstance(row[0], bytes) and row[1] == zlib.crc32(row[0], key.stamp)
        }

    def put(self, measures: Mapping[Key, Measure]) -> None:
        entries = ((key, _MEASURE.pack(*measure)) for key, measure in measures.items())
        rows = [(key.place, entry, zlib.crc32(entry, key.stamp)) for key, entry in entries]
        self._execute("REPLACE INTO measures VALUES (?, ?, ?)", rows)

    def _execute(self, statement: str, rows: Sequence[Sequence[object]]) -> list[Any]:
        """The statement's answer for each row; no answers, if the cache cannot be used."""
        if not rows or not self._is_usable:
            return []
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=LOCK_WAIT_SECONDS)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute(
                    "CREATE TABLE IF NOT EXISTS measures (place BLOB PRIMARY KEY, entry, sum) WITHOUT ROWID"
                )
                database.execute("BEGIN")
                return [database.execute(statement, row).fetchone() for row in rows]
        except (OSError, sqlite3.OperationalError):  # read-only, full or locked
            self._is_usable = False
        except sqlite3.DatabaseError:  # damaged: the next call starts a new one
            with suppress(OSError):
                self._path.unlink()
        return []
