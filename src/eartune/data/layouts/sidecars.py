"""Recordings with a transcript of the same name, timed or not, beside them or in a twin folder."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from eartune.audio.clip import FileClip
from eartune.data import timed
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.data.layouts.parts import NOT_DATA, data_tables_in, walk
from eartune.data.request import HAVE_THEM_WRITTEN, Request
from eartune.data.tables.paths import is_audio_name, preference
from eartune.data.tables.recordings import span
from eartune.data.tables.values import composed
from eartune.data.textfile import read_text
from eartune.data.timed.elan import linked_stems
from eartune.errors import DataError, RowError
from eartune.options import DataOptions

LAYOUT = "audio beside text"
# In order of preference. Aligners leave their tiers of single words beside the sentences in a .lab or a .txt.
_USUAL = (".srt", ".vtt", ".lab", ".txt")
SUFFIXES = tuple(dict.fromkeys((*_USUAL, *timed.SUFFIXES)))
_TIMED_LABEL = re.compile(r"[\d.]+\s+([\d.]+)\s+(\S.*)")
Key = tuple[Path, str]  # a folder and a stem


def read(path: Path, request: Request) -> Corpus | None:
    if path.is_dir():
        recordings, texts = _index(walk(path))
    elif is_audio_name(path.name) or path.suffix.lower() in SUFFIXES:
        recordings, texts = _index_around(path)
        if path.suffix.lower() == ".txt" and not (recordings and timed.read_timed(path, request.options)):
            return None
    else:
        return None
    pairs = _paired(recordings, texts)
    if not path.is_dir() and not recordings:
        raise DataError(f"{path} has no recording of the same name beside it.")
    if not recordings or (not pairs and data_tables_in(path)):
        return None
    if not pairs and request.need_target:
        rivals = [text.name for text in texts.values() if (text.parent, _stems(text.name)[-1]) in recordings]
        if rivals:
            raise DataError(
                f"{path} has several transcripts for a recording: {', '.join(rivals[:4])}. "
                "Keep one beside it, or give the one to read."
            )
        raise DataError(
            f"{path} has audio and no transcripts. Put subtitles or a .txt file of the same name "
            f"beside each recording, or give a table with the columns audio and text. {HAVE_THEM_WRITTEN}"
        )
    outcomes = [o for key, audio in recordings.items() for o in _rows(audio, pairs.get(key), request)]
    used = {(text.parent, _stems(text.name)[-1]) for text in pairs.values()}
    for text in texts.values() if path.is_dir() else ():
        if (text.parent, _stems(text.name)[-1]) not in used and not NOT_DATA.match(text.name):
            message, fix = "No recording has this file's name.", "Add the recording, or move the file away."
            outcomes.append(Problem("unused_transcript", "warning", str(text), 0, message, fix))
    return Corpus.of(str(path), outcomes, LAYOUT)


def has_transcripts(path: Path) -> bool:
    """Whether the recording, or one in the folder's first levels, lies beside its transcript."""
    folders = islice(walk(path), 5) if path.is_dir() else ()
    recordings, texts = _index(iter(folders)) if path.is_dir() else _index_around(path)
    return not recordings.keys().isdisjoint(texts)


def has_recordings(folder: Path) -> bool:
    """In its first levels."""
    return bool(_index(islice(walk(folder), 5))[0])


def _index(folders: Iterator[tuple[Path, list[str]]]) -> tuple[dict[Key, Path], dict[Key, Path]]:
    recordings: dict[Key, Path] = {}
    texts: dict[Key, Path] = {}
    for folder, names in folders:
        for name in sorted(filter(is_audio_name, names), key=preference):
            recordings.setdefault((folder, name.rpartition(".")[0]), folder / name)
        for suffix in SUFFIXES:
            for name in (name for name in names if name.lower().endswith(suffix)):
                texts.setdefault((folder, name.rpartition(".")[0]), folder / name)
    return dict(sorted(recordings.items())), texts


def _index_around(file: Path) -> tuple[dict[Key, Path], dict[Key, Path]]:
    """For one recording or one subtitle file, which is then the one used."""
    if is_audio_name(file.name):
        names = [file.stem + suffix for suffix in (*SUFFIXES, ".TextGrid")] + [file.name + ".txt"]
        names = [name for name in names if os.path.isfile(file.parent / name)]  # noqa: PTH113 (any length)
    else:
        stems = _stems(file.name)
        beside = [path for path in file.parent.iterdir() if is_audio_name(path.name)]
        names = [path.name for path in beside if path.stem in stems]
        if not names and (linked := _linked(file)):
            names = [path.name for path in beside if path.stem in linked]
    return _index(iter([(file.parent, [file.name, *names])]))


def _linked(text: Path) -> list[str]:
    """An ELAN file names its recordings itself. If it is damaged, that shows when it is read."""
    with suppress(DataError):
        return linked_stems(text, read_text(text)) if text.suffix.lower() == ".eaf" else []
    return []


def _stems(name: str) -> list[str]:
    """`talk.en.srt`, `talk.wav.txt` and `talk.normalized.txt` may belong to `talk.wav`; `talk.2.txt` not."""
    stem = name.rpartition(".")[0]
    shorter, _, tag = stem.rpartition(".")
    is_tag = is_audio_name(stem) or not re.fullmatch(r"\w*\d", tag)
    return [stem, shorter if shorter and is_tag else stem]


def _paired(recordings: dict[Key, Path], texts: dict[Key, Path]) -> dict[Key, Path]:
    beside: dict[Key, list[Path]] = defaultdict(list)
    anywhere: dict[str, list[Path]] = defaultdict(list)
    for (folder, stem), text in texts.items():
        if (folder, stem) not in recordings:
            beside[folder, _stems(text.name)[-1]].append(text)
            anywhere[stem].append(text)
    namesakes = Counter(stem for _, stem in recordings)

    pairs, homes = {}, {folder.name for folder, _ in recordings}
    for folder, stem in recordings:
        found = [texts[folder, stem]] if (folder, stem) in texts else beside.get((folder, stem), [])
        found = [text for text in found if ".normalized." in text.name] or found
        if not found:  # wav/p225/001.wav and txt/p225/001.txt, but never another speaker's 001.txt
            found = [
                t
                for t in anywhere.get(stem, ())
                if t.parent.name == folder.name or (namesakes[stem] == 1 and t.parent.name not in homes)
            ]
        found = [text for text in found if text.suffix.lower() in _USUAL] or found
        if len(found) == 1:
            pairs[folder, stem] = found[0]
    for text in sorted(set(texts.values()) - set(pairs.values())):
        linked = (
            key for stem in _linked(text) if (key := (text.parent, stem)) in recordings and key not in pairs
        )
        pairs |= dict.fromkeys(islice(linked, 1), text)
    return pairs


def _rows(audio: Path, text: Path | None, request: Request) -> Iterator[Example | Problem]:
    path = os.path.abspath(audio)  # noqa: PTH100 (links stay as the user named them)
    if text is None and request.need_target:
        fix = f"Write it in {audio.stem}.txt, and keep only one such file."
        yield Problem("missing_text", "error", str(audio), 0, "The recording has no one transcript.", fix)
    elif text is None:
        yield Example(audio=FileClip(path), file=str(audio))
    else:
        try:
            yield from transcribed(path, text, request.options)
        except DataError as error:
            yield Problem("unreadable_text", "error", str(text), 0, str(error))


def transcribed(audio: str, file: Path, options: DataOptions) -> Iterator[Example | Problem]:
    text = read_text(file, options.encoding)
    found = timed.read_timed(file, options, Path(audio), text)
    if found is None:
        yield Example(_untimed(file, text), FileClip(audio), file=str(file), line=1)
        return
    if not found.cues and not found.left_out:
        raise DataError(f"{file} has no cues with text.")
    yield from timed.omissions(file, found)
    for cue in found.cues:
        try:
            start, end, seconds = span(cue.start, cue.end)
            yield Example(
                cue.text,
                FileClip(audio, start, end, cue.channel),
                seconds,
                cue.speaker,
                file=str(file),
                line=cue.line,
            )
        except RowError as error:
            yield Problem.of(error, str(file), cue.line)


def _untimed(file: Path, text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    matches = [match for line in lines if (match := _TIMED_LABEL.fullmatch(line))]
    # One line that begins with small whole numbers is a sentence: "10 20 or more".
    is_sentence = len(matches) == 1 and matches[0][1].isdigit() and len(matches[0][1]) < 4
    labels = [] if is_sentence else [match[2] for match in matches]
    # HTK's labels and TIMIT's sentences begin with their times.
    has_times = file.suffix.lower() == ".lab" or any(file.with_suffix(s).exists() for s in (".PHN", ".phn"))
    words = labels if has_times and len(labels) == len(lines) and not "".join(labels).isdigit() else lines
    return composed(" ".join(words))
