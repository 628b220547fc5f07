"""Writing so that a kill or a full disk leaves either the old state or the new one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safetensors import SafetensorError

from eartune.errors import RunError

PARTIAL = ".partial"


@contextmanager
def explained_write(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The tokenizers library reports a full disk as a bare Exception.
        if not isinstance(error, OSError | SafetensorError) and "os error" not in str(error):
            raise
        reason = getattr(error, "strerror", None) or str(error)
        raise RunError(
            f"{path} cannot be written: {reason}.\nIf the disk is full, free some space. Nothing that was saved "
            "is lost, and the same command resumes from the last checkpoint."
        ) from error


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    partial = path.with_name(f".{path.name}{PARTIAL}")
    with explained_write(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(content)
            if durable:
                _flush(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def staged_folder(path: Path, *, keep: bool = True) -> Iterator[Path]:
    """A folder to fill, which takes the place of `path` only once it is whole and on disk."""
    partial, replaced = (path.with_name(f".{path.name}{suffix}") for suffix in (PARTIAL, ".replaced"))
    with explained_write(path):
        try:
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            yield partial
            if keep:
                for written in (*partial.iterdir(), partial):
                    if (
                        written.suffix == ".safetensors"
                    ):  # which are made for their owner alone, whatever the umask
                        with suppress(OSError):
                            written.chmod(partial.stat().st_mode & 0o666)
                    _flush(written)
                if path.exists():
                    shutil.rmtree(replaced, ignore_errors=True)
                    path.rename(replaced)
                partial.rename(path)
                _flush(path.parent)
                shutil.rmtree(replaced, ignore_errors=True)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _flush(path: Path) -> None:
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
