"""Paths as users give them, and the folder that a job writes its results into."""

import os
import tempfile
from pathlib import Path

import platformdirs

from eartune.errors import OptionError
from eartune.options import PathLike


def expanded(path: PathLike) -> Path:
    """`Path.expanduser` fails on a name such as ~draft, which a shell leaves as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder() -> Path:
    return expanded(os.environ.get("EARTUNE_CACHE") or platformdirs.user_cache_dir("eartune"))


def is_folder(path: Path) -> bool:
    """`Path.is_dir` fails on a name that is too long, or inside a folder that may not be entered."""
    return os.path.isdir(path)  # noqa: PTH112


def claim(folder: Path) -> None:
    """Find out before hours are decoded, and not after, that the results cannot go here."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OptionError(
            f"{folder} is no folder to write in: {error.strerror}. Choose another --out."
        ) from error
