"""Lists with a recording's name and its text on each line, as LibriSpeech and VoxForge have them."""

from collections.abc import Callable
from pathlib import Path

from eartune.audio.clip import FileClip
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.data.layouts.parts import keyed_lines, subfolders
from eartune.data.request import Request
from eartune.data.tables.paths import PathFinder
from eartune.data.tables.values import composed
from eartune.errors import DataError, RowError

Recording = Callable[[Path, str], tuple[str, str]]  # a list and a name in it -> path and speaker

_CHAPTERS = ("*.trans.txt", "*/*.trans.txt", "*/*/*.trans.txt")  # from a chapter, a speaker or a subset


def librispeech(path: Path, request: Request) -> Corpus | None:
    """`speaker/chapter/speaker-chapter.trans.txt` beside the audio."""
    if path.is_dir():
        # The top of a tree whose subsets are not named for splits.
        patterns = (*_CHAPTERS, "*/*/*/*.trans.txt") if (path / "SPEAKERS.TXT").is_file() else _CHAPTERS
        listings = sorted(file for pattern in patterns for file in path.glob(pattern) if file.name[0] != ".")
    else:
        listings = [path] if path.name.endswith(".trans.txt") else []
    return _read(path, "LibriSpeech", listings, request, lambda _, name: (name, name.partition("-")[0]))


def voxforge(path: Path, request: Request) -> Corpus | None:
    """Each submission has `etc/PROMPTS`, and its audio under `wav/` or `flac/`."""
    if path.is_dir():
        places = [path / "PROMPTS", *(folder / "etc" / "PROMPTS" for folder in (path, *subfolders(path)))]
    else:
        places = [path] if path.name == "PROMPTS" else []
    return _read(path, "VoxForge", list(filter(Path.is_file, places)), request, _submitted)


def _submitted(listing: Path, name: str) -> tuple[str, str]:
    """A prompt is named `submission/mfc/clip`, for features that the download does not hold."""
    parts = name.split("/")
    home = listing.absolute().parent
    submission = home.parent if home.name == "etc" else home
    if len(parts) > 2 and (home / parts[-3]).is_dir():  # one list for many submissions
        submission = home / parts[-3]
    folder = next((submission / kind for kind in ("wav", "flac") if (submission / kind).is_dir()), submission)
    title = parts[-3] if len(parts) > 2 else submission.name
    user = title.partition("-")[0]
    return str(folder / parts[-1]), title if user == "anonymous" else user


def _read(top: Path, layout: str, lists: list[Path], request: Request, recording: Recording) -> Corpus | None:
    outcomes: list[Example | Problem] = []
    for listing in lists:
        file, paths = str(listing), PathFinder(listing, request.options.audio_root)
        for line, name, text in keyed_lines(listing, request):
            try:
                path, speaker = recording(listing, name)
                clip = FileClip(paths.find(path))
                outcomes.append(Example(composed(text), clip, speaker=speaker or None, file=file, line=line))
            except RowError as error:
                outcomes.append(Problem.of(error, file, line))
    if lists and not outcomes:
        raise DataError(f"{top} lists no recordings.")
    return Corpus.of(str(top), outcomes, layout) if lists else None
