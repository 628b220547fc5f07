"""Opening a clip's bytes."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from eartune.audio.clip import BytesClip, FileClip, short_path
from eartune.audio.error import AudioError


@dataclass(frozen=True)
class Encoded:
    """A file's bytes as a decoder sees them: without a name, so that only content tells the format."""

    file: BinaryIO
    size: int
    path: str | None = None
    changed: int = 0  # nanoseconds

    def read(self, count: int) -> bytes:
        return self.file.read(count)

    def tell(self) -> int:
        return self.file.tell()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        # A damaged header asks for impossible offsets, and an exception inside a C callback gets printed.
        try:
            return self.file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1

    def at(self, offset: int, count: int) -> bytes:
        return self.read(count) if offset < self.size and self.seek(offset) >= 0 else b""


@contextmanager
def open_encoded(clip: FileClip | BytesClip) -> Iterator[Encoded]:
    """A failure to open the file, or later to read it, becomes an `AudioError`."""
    if isinstance(clip, BytesClip):
        yield Encoded(io.BytesIO(clip.data), len(clip.data))
        return
    status = file_status(clip.path)
    try:
        with open(clip.path, "rb") as file:  # noqa: PTH123
            yield Encoded(file, status.st_size, clip.path, status.st_mtime_ns)
    except OSError as error:
        raise _unreadable(clip.path, error) from error


def file_status(path: str, if_missing: str = "Correct the path.") -> os.stat_result:
    """Of a regular file. Opening a pipe or a device could wait for ever."""
    try:
        status = os.stat(path)  # noqa: PTH116 (called for every row, and pathlib is several times slower)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise AudioError("missing_audio", f"{short_path(path)} does not exist.", if_missing) from None
    except OSError as error:
        raise _unreadable(path, error) from error
    if not stat.S_ISREG(status.st_mode):
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise AudioError("missing_audio", f"{short_path(path)} is {what}.", "Give the path of an audio file.")
    return status


def _unreadable(path: str, error: OSError) -> AudioError:
    return AudioError(
        "unreadable_audio",
        f"{short_path(path)} cannot be read: {error.strerror or error}.",
        "Check the file's permissions and its drive.",
    )
