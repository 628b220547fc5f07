"""An export is built in a hidden folder, and reaches its place only once it has been verified."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from eartune.errors import OptionError
from eartune.runtimes.manifest import FILE_NAME, read_manifest

PARTIAL = ".partial-export-"


def require_free(out: Path) -> None:
    """Refuse a place that holds anything but an earlier export."""
    nearest = _nearest(out)
    if not nearest.is_dir():
        raise OptionError(f"--out is {out}, and {nearest} is a file. Name a folder.")
    if nearest == out and read_manifest(out) is None:
        names = sorted(path.name for path in out.iterdir() if not path.name.startswith(PARTIAL))
        if names:
            raise OptionError(
                f"--out is {out}, which is not an export and holds other files, such as {names[0]}. "
                "Name a new or empty folder."
            )


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder to fill. It takes the place of `out` if the block ends without an error, or else is removed."""
    # On the same disk as `out`, so that moving is renaming, even where `out` is a mounted volume.
    stage = _nearest(out) / f"{PARTIAL}{uuid.uuid4().hex[:8]}"
    # An export that was killed before `out` existed left its folder beside it.
    for place in (stage.parent, stage.absolute().parent.parent):
        _clear_abandoned(place)
    lock = _lock_of(stage)
    try:
        lock.acquire()
        stage.mkdir()
    except OSError as error:
        raise OptionError(f"--out is {out}, where nothing can be written: {error.strerror}.") from error
    try:
        yield stage
        require_free(out)
        if out.exists():
            _replace_files(stage, out)
        else:
            out.parent.mkdir(parents=True, exist_ok=True)
            stage.rename(out)
    finally:
        _remove(stage, lock)


def _lock_of(stage: Path) -> FileLock:
    """Held for as long as the folder is being filled. The system frees it however the process ends."""
    return FileLock(f"{stage}.lock", blocking=False)


def _clear_abandoned(place: Path) -> None:
    for stage in place.glob(PARTIAL + "[0-9a-f]" * 8):
        with suppress(OSError):  # its export is still running, or it is another user's
            lock = _lock_of(stage)
            lock.acquire()
            _remove(stage, lock)


def _remove(stage: Path, lock: FileLock) -> None:
    shutil.rmtree(stage, ignore_errors=True)
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)


def _replace_files(stage: Path, out: Path) -> None:
    """Files that the user has put beside an earlier export stay. The manifest goes first and comes last."""
    earlier = read_manifest(out)
    ours = {FILE_NAME, *earlier.files} if earlier else set()
    new = sorted((path.name for path in stage.iterdir()), key=lambda name: name == FILE_NAME)
    if clashes := [name for name in new if name not in ours and (out / name).exists()]:
        raise OptionError(
            f"{out / clashes[0]} is no part of the export there, and the new one would replace it. "
            "Move it, or name another folder with --out."
        )
    for path in sorted(out.iterdir(), key=lambda path: path.name != FILE_NAME):
        if path.name in ours:
            path.unlink()
    for name in new:
        (stage / name).replace(out / name)


def _nearest(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())
