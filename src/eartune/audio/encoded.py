"""Opening a clip's bytes."""

import io
import os
import stat
from typing import BinaryIO

from eartune.audio.clip import BytesClip, FileClip, short_path
from eartune.audio.error import AudioError


class Encoded:
    """A file's bytes as a decoder sees them: without a name, so that only content tells the format."""

    def __init__(self, file: BinaryIO, size: int, path: str | None = None, changed: int = 0) -> None:
        self._file = file
        self._origin = 0
        self.size = size
        self.path = path
        self.changed = changed  # nanoseconds

    def __enter__(self) -> "Encoded":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def read(self, count: int) -> bytes:
        return self._file.read(count)

    def tell(self) -> int:
        return self._file.tell() - self._origin

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        # A damaged header asks for impossible offsets, and an exception inside a C callback gets printed.
        try:
            return self._file.seek(offset + self._origin * (whence == os.SEEK_SET), whence) - self._origin
        except (OSError, ValueError, OverflowError):
            return -1

    def at(self, offset: int, count: int) -> bytes:
        return self.read(count) if offset < self.size and self.seek(offset) >= 0 else b""

    def from_offset(self, offset: int) -> "Encoded":
        """The same open file, as if it began at `offset`."""
        rest = Encoded(self._file, self.size - offset)
        rest._origin = self._origin + offset
        return rest


def open_encoded(clip: FileClip | BytesClip) -> Encoded:
    if isinstance(clip, BytesClip):
        return Encoded(io.BytesIO(clip.data), len(clip.data))
    status = file_status(clip.path)
    try:
        return Encoded(open(clip.path, "rb"), status.st_size, clip.path, status.st_mtime_ns)  # noqa: PTH123
    except OSError as error:
        raise unreadable(clip.path, error) from error


def file_status(path: str, if_missing: str = "Correct the path.") -> os.stat_result:
    """Of a regular file. Opening a pipe or a device could wait for ever."""
    try:
        status = os.stat(path)  # noqa: PTH116 (called for every row, and pathlib is several times slower)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise AudioError("missing_audio", f"{short_path(path)} does not exist.", if_missing) from None
    except OSError as error:
        raise unreadable(path, error) from error
    if not stat.S_ISREG(status.st_mode):
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise AudioError("missing_audio", f"{short_path(path)} is {what}.", "Give the path of an audio file.")
    return status


def unreadable(path: str, error: OSError) -> AudioError:
    return AudioError(
        "unreadable_audio",
        f"{short_path(path)} cannot be read: {error.strerror or error}.",
        "Check the file's permissions and its drive.",
    )
