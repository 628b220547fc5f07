"""The folder that a job's results go into. Only what eartune wrote, and nobody has changed, is replaced."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from itertools import count
from pathlib import Path

from eartune.errors import OptionError
from eartune.progress import warn
from eartune.writing.atomic import STAGES, clear_abandoned, explained_write, flush, nearest, settle, staging
from eartune.writing.ledger import LEDGER, Ledger, checksum


class Output:
    def __init__(self, folder: Path, job: str) -> None:
        self.folder, self.job, self.ledger = folder, job, Ledger(folder)
        self._is_cleared = False

    def check(self) -> None:
        """Find out before hours are decoded, and not after, that the results cannot go here."""
        try:
            tempfile.TemporaryFile(dir=nearest(self.folder)).close()
        except OSError as error:
            raise OptionError(
                f"{self.folder} is no folder to write in: {error.strerror}. Choose another --out."
            ) from error

    def write(self, name: str, content: bytes) -> None:
        with self.staged(named=name) as stage:
            (stage / name).write_bytes(content)

    @contextmanager
    def staged(
        self, *, marker: str = "", outdated: Collection[str] = (), spare_edits: bool = False, named: str = ""
    ) -> Iterator[Path]:
        """A folder to fill. If the block ends without an error, all of its files move into this one.

        The `marker` is the file by which a reader takes the rest for whole: it leaves first and arrives last.
        `outdated` names earlier files that must not stay beside the new ones. With `spare_edits`, a file that
        the user changed stays in place if the new one says nothing that the earlier one did not.
        """
        with explained_write(self.folder / named):
            if not self._is_cleared:
                clear_abandoned(self.folder)
                self._is_cleared = True
            with staging(self.folder, self.job) as stage:
                yield stage
                settle(stage)
                new = {path.name: checksum(path) for path in stage.iterdir() if path.is_file()}
                names = sorted(
                    (path.name for path in stage.iterdir()), key=lambda name: (name == marker, name)
                )
                if spare_edits:
                    known = dict(new.items() & self.ledger.checksums.items())
                    names = [name for name in names if not (name in known and (self.folder / name).is_file())]
                if not self._create_from(stage):
                    self._swap(stage, names, outdated, new)
                self.ledger.add(new)

    def _create_from(self, stage: Path) -> bool:
        if os.path.lexists(self.folder):
            return False
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # another job may have made it this instant
            stage.rename(self.folder)
            flush(self.folder.parent)
        return not stage.exists()

    def _swap(
        self, stage: Path, names: Sequence[str], outdated: Collection[str], new: dict[str, str]
    ) -> None:
        """The old files all leave before a new one arrives, so that not even a kill leaves a mixture."""
        paths = (self.folder / name for name in dict.fromkeys([*reversed(names), *outdated]))
        old = [path for path in paths if os.path.lexists(path)]
        kept = {path: backup_of(path) for path in old if not self._is_spare(path, new.get(path.name))}
        for path in old:
            if path.name in new and path.is_file():
                with suppress(OSError):  # a transcript that was made private stays so
                    shutil.copymode(path, stage / path.name)
        if len(old) == len(names) == 1 and old[0].name in names and not kept:
            old = []  # one renaming does it all
        spare = Path(tempfile.mkdtemp(dir=stage))
        moves = [(path, kept.get(path, spare / path.name)) for path in old]
        _move_all([*moves, *((stage / name, self.folder / name) for name in names)])
        flush(self.folder)
        for path, backup in kept.items():
            is_known = path.name in self.ledger.checksums
            why = "was changed after eartune wrote it" if is_known else "may be your own work"
            warn(f"The earlier {path} {why}, so it is kept as {backup.name}.")

    def _is_spare(self, path: Path, new: str | None) -> bool:
        """Whether nothing is lost with it. An identical file counts, so output from before ledgers is adopted."""
        with suppress(OSError):
            if path.is_file() and not path.is_symlink():
                return checksum(path) in (new, self.ledger.checksums.get(path.name))
        return False


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except BaseException:
        if len(done) < len(moves):
            for source, target in reversed(done):
                target.replace(source)
        raise


def backup_of(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def contents(folder: Path) -> list[str]:
    """The names in a folder, apart from those that writing into it leaves."""
    names = (path.name for path in folder.iterdir())
    return sorted(name for name in names if name != LEDGER and not fnmatch(name, f"{STAGES}*"))
