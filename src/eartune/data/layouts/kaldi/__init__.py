"""Kaldi data folders: `wav.scp` and `text`, with `segments`, `utt2spk` and `utt2dur` where they exist."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from eartune.audio.clip import FileClip
from eartune.audio.measure import measure
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.data.layouts.kaldi.commands import file_of
from eartune.data.layouts.parts import keyed_lines
from eartune.data.request import Request
from eartune.data.tables.paths import PathFinder
from eartune.data.tables.recordings import span
from eartune.data.tables.table import shown
from eartune.data.tables.times import as_seconds
from eartune.data.tables.values import composed
from eartune.errors import DataError, RowError

Entries = dict[str, tuple[int, str]]  # a name -> its line and the rest of that line


def read(path: Path, request: Request) -> Corpus | None:
    folder = path.parent if path.name in ("wav.scp", "text", "segments") and path.is_file() else path
    if not (folder / "wav.scp").is_file():
        return None
    if request.need_target and not (folder / "text").is_file():
        raise DataError(f"{folder} has wav.scp, and no file named text with the transcripts.")
    return _Folder(folder, request).corpus()


class _Folder:
    def __init__(self, folder: Path, request: Request) -> None:
        self.folder, self.request = folder, request
        self.outcomes: list[Example | Problem] = []
        self._is_mono = cache(lambda file: _is_mono(self.paths.find(file)))
        self.paths = PathFinder(folder / "wav.scp", request.options.audio_root, levels_up=2)
        self.recordings, self.texts = self._entries("wav.scp"), self._entries("text")
        self.segments, self.speakers = self._entries("segments"), self._entries("utt2spk")
        self.languages, self.durations = self._entries("utt2lang"), self._entries("utt2dur")

    def corpus(self) -> Corpus:
        spoken, listing = (self.segments, "segments") if self.segments else (self.recordings, "wav.scp")
        for name in self.texts | spoken:
            file, line = ("text", self.texts[name][0]) if name in self.texts else (listing, spoken[name][0])
            file = str(self.folder / file)
            try:
                if name not in spoken:
                    raise RowError(
                        "missing_audio", f"{shown(name)} is not in {listing}.", "Add or delete it."
                    )
                if name not in self.texts and self.request.need_target:
                    raise RowError("missing_text", f"{shown(name)} is not in text.", "Add or delete it.")
                self.outcomes.append(self._example(name, file, line))
            except RowError as error:
                self.outcomes.append(Problem.of(error, file, line))
        if not self.outcomes:
            raise DataError(f"{self.folder} lists no utterances.")
        columns = {"audio": "wav.scp", "text": "text"} | ({"speaker": "utt2spk"} if self.speakers else {})
        return replace(Corpus.of(str(self.folder), self.outcomes, "Kaldi"), columns=columns)

    def _example(self, name: str, file: str, line: int) -> Example:
        recording, start, end = name, None, None
        if self.segments:
            cells = self.segments[name][1].split()
            if len(cells) != 3:
                message = f"segments:{self.segments[name][0]} does not have four fields."
                raise RowError("malformed_row", message, "Write: utterance recording start end.")
            recording, start, end = cells[0], as_seconds(cells[1], "start"), as_seconds(cells[2], "end")
            if recording not in self.recordings:
                raise RowError("missing_audio", f"{shown(recording)} is not in wav.scp.", "Add it there.")
        start, end, seconds = span(start, end)
        if seconds is None and re.fullmatch(r"\d{1,9}(\.\d+)?", stated := _rest(self.durations, name)):
            seconds = float(stated)
        scp_line, entry = self.recordings[recording]
        return Example(
            composed(_rest(self.texts, name)),
            FileClip(self.paths.find(file_of(entry, f"wav.scp:{scp_line}", self._is_mono)), start, end),
            seconds,
            speaker=_rest(self.speakers, name) or None,
            language=_rest(self.languages, name) or None,
            file=file,
            line=line,
        )

    def _entries(self, file: str) -> Entries:
        path = self.folder / file
        entries: Entries = {}
        for line, name, rest in keyed_lines(path, self.request) if path.is_file() else ():
            if entries.setdefault(name, (line, rest))[1] != rest:
                message = f"{shown(name)} is also on line {entries[name][0]}, with something else."
                self.outcomes.append(Problem("malformed_row", "error", str(path), line, message, "Keep one."))
        return entries


def _is_mono(path: str) -> bool:
    try:
        return measure(FileClip(path, 0.0, 0.1)).channels == 1
    except DataError:
        return False


def _rest(entries: Entries, name: str) -> str:
    return entries[name][1] if name in entries else ""
