"""Writing so that a kill or a full disk leaves either the old state or the new one.

By itself this serves files that only eartune reads. Results go through `output.py`, which builds on it.
"""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from eartune.errors import EartuneError, WriteError

STAGES = ".partial-*-" + "[0-9a-f]" * 8


@contextmanager
def explained_write(path: Path) -> Iterator[None]:
    try:
        yield
    except EartuneError:
        raise
    except Exception as error:
        # The tokenizers library reports a full disk as a bare Exception.
        if not isinstance(error, OSError | SafetensorError) and "os error" not in str(error):
            raise
        reason = getattr(error, "strerror", None) or str(error)
        raise WriteError(
            f"{path} cannot be written: {reason}.\nNothing that was saved is lost. If the disk is full, free some "
            "space. Then give the same command again."
        ) from error


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A file to fill, which takes the place of `path` once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        if durable:
            flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    with explained_write(path), replacing(path, durable=durable) as partial:
        partial.write_bytes(content)


@contextmanager
def staging(destination: Path, job: str) -> Iterator[Path]:
    """A hidden folder that is gone afterwards, from which a move to `destination` is only a renaming."""
    # Inside `destination` if that exists, since it may be a mounted volume.
    stage = nearest(destination) / f".partial-{job}-{uuid.uuid4().hex[:8]}"
    lock = _lock_of(stage)
    with suppress(OSError, NotImplementedError):  # where there are no locks, nothing is taken for abandoned
        lock.acquire()
    try:
        stage.mkdir()
        yield stage
    finally:
        _remove(stage, lock)


def clear_abandoned(destination: Path) -> None:
    """Remove what killed jobs had staged: inside `destination`, or beside it from before it existed."""
    place = nearest(destination)
    for stage in (*place.glob(STAGES), *place.absolute().parent.glob(STAGES)):
        with suppress(OSError, NotImplementedError):  # its job is still running, or it is another user's
            lock = _lock_of(stage)
            lock.acquire()
            _remove(stage, lock)


def _lock_of(stage: Path) -> FileLock:
    """Held for as long as the folder is being filled. The system frees it however the process ends."""
    return FileLock(f"{stage}.lock", blocking=False)


def _remove(stage: Path, lock: FileLock) -> None:
    shutil.rmtree(stage, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


def nearest(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())


def settle(folder: Path) -> None:
    """Have a filled folder on the disk before it gets its name."""
    for path in (*folder.rglob("*"), folder):
        if path.suffix == ".safetensors":  # which are made for their owner alone, whatever the umask
            with suppress(OSError):
                path.chmod(folder.stat().st_mode & 0o666)
        flush(path)


def flush(path: Path) -> None:
    if path.is_dir():
        with suppress(OSError):  # Windows and some network file systems cannot flush a folder
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
    else:
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def remove_own(folder: Path, *patterns: str) -> None:
    """Delete the files that match, and the folders that this empties. Anything else in them stays."""
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        with suppress(OSError):
            path.unlink()
    for path in (*sorted(folder.glob("**/"), reverse=True), folder):
        with suppress(OSError):
            path.rmdir()
