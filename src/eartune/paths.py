"""Paths as users give them."""

import os
from pathlib import Path

import platformdirs

from eartune.options import PathLike

ARPA_FILES = ("*.arpa", "*.arpa.gz")


def expanded(path: PathLike) -> Path:
    """`Path.expanduser` fails on a name such as ~draft, which a shell leaves as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder() -> Path:
    return expanded(os.environ.get("EARTUNE_CACHE") or platformdirs.user_cache_dir("eartune"))


def is_folder(path: Path) -> bool:
    """`Path.is_dir` fails on a name that is too long, or inside a folder that may not be entered."""
    return os.path.isdir(path)  # noqa: PTH112
