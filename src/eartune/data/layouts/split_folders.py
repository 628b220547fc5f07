"""Folders named for their splits, each in any layout: `train/` and `test/`, or `dev-clean/`."""

from itertools import islice
from pathlib import Path

from eartune import progress
from eartune.data.layouts import sidecars
from eartune.data.layouts.parts import Parts, subfolders, walk
from eartune.data.request import Request
from eartune.data.tables import splits
from eartune.data.tables.paths import is_audio_name


def read(path: Path, request: Request) -> Parts | None:
    folders = subfolders(path)
    found = {folder.name: [folder] for folder in folders if splits.role_of(folder.name)}
    if len(splits.roles_among(found)) > 1 or "train" in found:
        left = [folder.name for folder in folders if folder.name not in found and _is_transcribed(folder)]
        if left and request.role == "train":
            progress.warn(
                f"{path} is read by its splits, which leaves out the recordings in {', '.join(left[:10])}. "
                "To use such a folder, give it as another source."
            )
        return Parts(found)
    # One speaker called Val among many is no split, and nor is a test/ beside loose recordings.
    alone = len(folders) == len(found) > 0 and not any(is_audio_name(entry.name) for entry in path.iterdir())
    return Parts(found) if alone else None


def _is_transcribed(folder: Path) -> bool:
    """Whether recordings lie beside their transcripts, unlike those that the splits' manifests point to."""
    for _, names in islice(walk(folder), 5):
        stems = {name[:-4] for name in names if name.lower().endswith(sidecars.SUFFIXES)}
        if any(is_audio_name(name) and name.rpartition(".")[0] in stems for name in names):
            return True
    return False
