"""Kaldi data folders: `wav.scp` and `text`, with `segments`, `utt2spk` and `utt2dur` where they exist."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from eartune.audio.channels import channel_number
from eartune.audio.clip import FileClip
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.data.layouts.kaldi.commands import source_of
from eartune.data.layouts.parts import channel_in, keyed_lines
from eartune.data.request import Request
from eartune.data.tables.paths import PathFinder
from eartune.data.tables.recordings import Span, span
from eartune.data.tables.table import shown
from eartune.data.tables.times import as_seconds
from eartune.data.tables.values import composed
from eartune.errors import DataError, RowError

Entries = dict[str, tuple[int, str]]  # a name -> its line and the rest of that line

_LISTS = ("wav.scp", "text", "segments", "utt2spk", "utt2lang", "utt2dur")


def read(path: Path, request: Request) -> Corpus | None:
    folder = path.parent if path.name in ("wav.scp", "text", "segments") and path.is_file() else path
    if not (folder / "wav.scp").is_file():
        return None
    if request.need_target and not (folder / "text").is_file():
        raise DataError(f"{folder} has wav.scp, and no file named text with the transcripts.")
    outcomes: list[Example | Problem] = []
    lists = {file: _entries(folder / file, request, outcomes) for file in _LISTS}
    paths = PathFinder(folder / "wav.scp", request.options.audio_root, levels_up=2)
    picked = cache(channel_in)  # recipes ask for the first channel even of a file that has only one
    listing = "segments" if lists["segments"] else "wav.scp"

    for name in lists["text"] | lists[listing]:
        home = "text" if name in lists["text"] else listing
        file, line = str(folder / home), lists[home][name][0]
        listed = {kind: entries[name][1] for kind, entries in lists.items() if name in entries}
        try:
            if listing not in listed:
                raise RowError("missing_audio", f"{shown(name)} is not in {listing}.", "Add or delete it.")
            if "text" not in listed and request.need_target:
                raise RowError("missing_text", f"{shown(name)} is not in text.", "Add or delete it.")
            recording, (start, end, seconds), channel = _segment(name, lists)
            if seconds is None and re.fullmatch(r"\d{1,9}(\.\d+)?", listed.get("utt2dur", "")):
                seconds = float(listed["utt2dur"])
            scp_line, entry = lists["wav.scp"][recording]
            source, decoded = source_of(entry, f"wav.scp:{scp_line}")
            audio, channel = paths.find(source), channel if decoded is None else decoded
            clip = FileClip(audio, start, end, channel or picked(audio, channel))
            speaker, language = listed.get("utt2spk") or None, listed.get("utt2lang") or None
            text = composed(listed.get("text", ""))
            outcomes.append(Example(text, clip, seconds, speaker, language, file=file, line=line))
        except RowError as error:
            outcomes.append(Problem.of(error, file, line))

    if not outcomes:
        raise DataError(f"{folder} lists no utterances.")
    columns = {"audio": "wav.scp", "text": "text"} | ({"speaker": "utt2spk"} if lists["utt2spk"] else {})
    return replace(Corpus.of(str(folder), outcomes, "Kaldi"), columns=columns)


def _entries(path: Path, request: Request, problems: list[Example | Problem]) -> Entries:
    entries: Entries = {}
    for line, name, rest in keyed_lines(path, request) if path.is_file() else ():
        if entries.setdefault(name, (line, rest))[1] != rest:
            message = f"{shown(name)} is also on line {entries[name][0]}, with something else."
            problems.append(Problem("malformed_row", "error", str(path), line, message, "Keep one."))
    return entries


def _segment(name: str, lists: dict[str, Entries]) -> tuple[str, Span, int | None]:
    """The recording that an utterance lies in, where, and on which channel."""
    if not lists["segments"]:
        return name, (None, None, None), None
    line, rest = lists["segments"][name]
    cells = rest.split()
    channel = channel_number(cells[3]) if len(cells) == 4 else None
    if len(cells) != 3 and channel is None:
        message = f"segments:{line} does not have four fields, or five with a channel."
        raise RowError(
            "malformed_row", message, "Write: utterance recording start end, and then 0 or 1 if need be."
        )
    start, end = as_seconds(cells[1], "start"), as_seconds(cells[2], "end")
    if cells[0] not in lists["wav.scp"]:
        raise RowError("missing_audio", f"{shown(cells[0])} is not in wav.scp.", "Add it there.")
    return cells[0], span(start, end), channel
