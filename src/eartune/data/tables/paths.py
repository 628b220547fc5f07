"""Finding the recording that a manifest means, wherever the manifest was written."""

# os.path is several times as fast as pathlib, and this runs for every row.
# ruff: noqa: PTH109, PTH111, PTH112, PTH113, PTH117, PTH118

import os
import re
import unicodedata
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from eartune import progress
from eartune.data.tables.table import shown
from eartune.errors import OptionError, RowError
from eartune.options import PathLike

# In order of preference, where one recording lies there in several formats.
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".sph", ".nist", ".w64", ".rf64", ".caf", ".au", ".wv", ".wave"),
    *(".opus", ".ogg", ".oga", ".m4a", ".mp3", ".aac", ".wma", ".amr", ".3gp", ".m4b", ".mka", ".mp2"),
    *(".webm", ".mp4", ".mkv", ".mov", ".avi"),
)
_USUAL_FOLDERS = (
    "clips",
    "wavs",
    "wav",
    "audio",
    "audios",
    "audio_files",
    "recordings",
    "flac",
    "mp3",
    "sph",
)
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]{1,15}://")
_MAX_PATH = 4096


def is_audio_name(name: str) -> bool:
    return name[-6:].lower().endswith(AUDIO_SUFFIXES)


def preference(name: str) -> int:
    return AUDIO_SUFFIXES.index(name[name.rindex(".") :].lower())


class PathFinder:
    """Looks in the stated folder if that exists, and otherwise for the longest tail of it that does."""

    def __init__(self, manifest: Path | None, audio_root: PathLike | None = None, levels_up: int = 1) -> None:
        home = os.getcwd() if manifest is None else os.path.realpath(manifest.parent)
        self.root = home if audio_root is None else os.path.realpath(os.path.expanduser(audio_root))
        if audio_root is not None and not os.path.isdir(self.root):
            raise OptionError(f"--audio-root is {audio_root}, which is not a folder.")
        # Scripts often write paths from the project's top, or from wherever they were run.
        above = [str(folder) for folder in Path(home).parents[:levels_up]] if manifest else []
        self._elsewhere = [] if audio_root is not None else [*above, os.getcwd()]
        self._listings: dict[str, dict[str, list[str]]] = {}
        self._folders: dict[str, list[list[str]]] = {}
        self._claims: dict[str, str] = {}  # a file found by its tail -> the folder that the row stated
        self._told_of_format = False
        self._usual = (*_USUAL_FOLDERS, *([manifest.stem] if manifest else []))

    @cached_property
    def _bases(self) -> list[str]:
        below = (self._descend(self.root, [name]) for name in self._usual)
        return list(dict.fromkeys([self.root, *filter(None, below)]))

    def exists(self, written: str) -> bool:
        try:
            stated = _portable(written)
            return os.path.isfile(os.path.join(self.root, stated)) or bool(self._matches(stated))
        except RowError:
            return False

    def find(self, written: str) -> str:
        """An absolute path. Where nothing fits, it is the path as stated, for the audit to report."""
        stated = _portable(written)
        direct = os.path.normpath(os.path.join(self.root, stated))
        if os.path.isfile(direct):
            return direct
        matches = self._matches(stated)
        if not matches:
            if _URL.match(stated):
                fix = "Download the recordings, and name their folder with --audio-root."
                raise RowError("remote_audio", f"{shown(written)} is an address, and is not fetched.", fix)
            return direct
        if len(matches) > 1:
            message = f"{shown(written)} could be {' or '.join(matches[:3])}."
            raise RowError("ambiguous_audio", message, "Name the right folder with --audio-root.")
        self._vet(stated, matches[0])
        return matches[0]

    def _vet(self, stated: str, found: str) -> None:
        folder, name = os.path.split(stated)
        if folder and self._claims.setdefault(found, folder) != folder:
            raise RowError(
                "ambiguous_audio",
                f"{stated} and the file of that name in {self._claims[found]} would both be {found}.",
                "Name the folder that holds both with --audio-root.",
            )
        if is_audio_name(name) and is_audio_name(found) and not self._told_of_format:
            self._told_of_format = preference(name) != preference(found)
            if self._told_of_format:
                progress.warn(f"{stated} is not there, so {found} is read, and likewise for other rows.")

    def _matches(self, stated: str) -> list[str]:
        folder, name = os.path.split(stated)
        folder = "" if folder == "." else folder
        if folder not in self._folders:
            self._folders[folder] = self._places(folder)
        for places in self._folders[folder]:
            found = [path for place in places if os.path.isfile(path := os.path.join(place, name))]
            if found := found or [path for place in places for path in self._respelt(place, name)]:
                return list({os.path.realpath(path): path for path in found}.values()) if found[1:] else found
        return []

    def _places(self, folder: str) -> list[list[str]]:
        """The folders to look in, as groups of equally likely ones, the likeliest first."""
        direct = os.path.normpath(os.path.join(self.root, folder))
        # With --audio-root, an absolute path says where the recordings once were.
        if folder and os.path.isdir(direct) and (self._elsewhere or not os.path.isabs(folder)):
            return [[direct]]
        parts = [part for part in folder.split("/") if part not in ("", ".", "..")][-16:]
        tails = ([self._descend(base, parts[n:]) for base in self._bases] for n in range(len(parts) + 1))
        by_tail = next(places for tail in tails if (places := list(filter(None, tail))))
        # A bare name one folder up is more likely a namesake than the recording.
        tops = self._elsewhere if folder else self._elsewhere[-1:]
        whole = [path for top in tops if os.path.isdir(path := os.path.normpath(os.path.join(top, folder)))]
        return [whole[:1], whole[1:], by_tail] if folder else [by_tail, whole]

    def _descend(self, folder: str, parts: list[str]) -> str | None:
        for part in parts:
            names = [part, *self._listing(folder).get(_folded(part) + "/", ())]
            inner = (path for name in names if os.path.isdir(path := os.path.join(folder, name)))
            if not (folder := next(inner, "")):
                return None
        return folder

    def _respelt(self, folder: str, name: str) -> list[str]:
        """Files whose names differ from this one in case, Unicode form or format only."""
        stem = name[: name.rindex(".")] if is_audio_name(name) else name
        names = self._listing(folder).get(_folded(stem))
        if not names:
            return []
        names = [other for other in names if _folded(other) == _folded(name)] or names
        names = [other for other in names if other[: other.rindex(".")] == stem] or names
        best = min(map(preference, names))
        return [os.path.join(folder, other) for other in names if preference(other) == best]

    def _listing(self, folder: str) -> dict[str, list[str]]:
        """Recordings by folded stem, and folders by folded name and a slash."""
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            # Files in a folder that cannot be listed are still found by their exact names.
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir():
                        listing.setdefault(_folded(entry.name) + "/", []).append(entry.name)
                    elif is_audio_name(entry.name):
                        listing.setdefault(_folded(entry.name.rpartition(".")[0]), []).append(entry.name)
        return self._listings[folder]


def _portable(written: str) -> str:
    path = written.strip().strip('"').replace("\\", "/")  # Windows' "Copy as path" adds the quotes
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"))
    try:
        if "\0" not in path and len(path) <= _MAX_PATH and (path.isascii() or os.fsencode(path)):
            return os.path.expanduser(path) if path.startswith("~/") else path
    except UnicodeEncodeError:
        pass
    raise RowError("bad_path", f"{shown(written)} cannot be a file's name.", "Check --audio-column.")


def _folded(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()
