"""NIST's STM: `recording channel speaker start end <labels> words`, for one recording or for many."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from eartune.audio.channels import channel_number
from eartune.audio.clip import FileClip
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.data.layouts.parts import channel_in, files_in
from eartune.data.layouts.sidecars import has_transcripts
from eartune.data.request import Request
from eartune.data.tables.paths import PathFinder, is_audio_name
from eartune.data.tables.recordings import span
from eartune.data.tables.table import shown
from eartune.data.tables.times import as_seconds
from eartune.data.tables.values import composed
from eartune.data.textfile import TextFile, open_bytes
from eartune.data.timed import TimedText, omissions
from eartune.errors import DataError, RowError

_BEGINS_AS_STM = re.compile(
    rb"(?:(?:;;.*|[ \t\r]*)\n)*+[^\s,;|]+ +[012AB] +\S+ +\d+\.\d+ +\d+\.\d+ +<?[^\d\s<]"
)
_LABELS = re.compile(r"<(?!unk>)(?:, |[^<>\s])*>\s*", re.IGNORECASE)
_IGNORED = "ignore_time_segment_in_scoring"
# sclite's notation, and TED-LIUM's.
_ALTERNATIVES = re.compile(r"\{([^{}/]*)/[^{}]*\}")  # { um / uh / @ }, where @ is no word
_OPTIONAL = re.compile(r"(?<!\S)\(([^()\s]+)\)(?!\S)")
_HESITATION = re.compile(r"(?<!\S)%(\w+)")
_PRONUNCIATION = re.compile(r"(?<=\S)\(\d\)")


def read(path: Path, request: Request) -> Corpus | None:
    if path.is_dir():
        files = [
            file
            for folder in (path, path / "stm")
            for file in files_in(folder)
            if file.suffix.lower() == ".stm"
        ]
    elif is_audio_name(path.name):
        files = list(filter(Path.is_file, [path.with_suffix(".stm")]))
    else:
        with open_bytes(path) as raw:
            is_stm = path.name.lower().endswith((".stm", ".stm.gz")) or _BEGINS_AS_STM.match(
                raw.read(1 << 13)
            )
        files = [path] if is_stm else []
    if files and files != [path] and has_transcripts(path):
        return None
    outcomes = [outcome for file in files for outcome in _rows(file, request)]
    if files and not outcomes:
        raise DataError(f"{path} lists no speech.")
    return Corpus.of(str(path), outcomes, "STM") if files else None


def _rows(file: Path, request: Request) -> Iterator[Example | Problem]:
    lines = TextFile(file, request.options.encoding).lines()
    entries = [(line, text.split(None, 5)) for line, text in lines if text.strip()[:2] not in ("", ";;")]
    # NIST counts channels from 1, and some of those who write the format do not.
    first = 0 if any(cells[1:2] == ["0"] for _, cells in entries) else 1
    home = file.absolute().parent
    paths = PathFinder(home if home.name == "stm" else file, request.options.audio_root)
    beside = PathFinder(file, request.options.audio_root)

    @cache
    def recording(name: str, side: str) -> tuple[str, int | None]:
        path = (beside if beside.exists(name) else paths).find(name)
        number = channel_number(side)
        return path, channel_in(path, number - first if number and side.isdecimal() else number)

    left_out: Counter[str] = Counter()
    for line, cells in entries:
        try:
            if len(cells) < 5:
                message = f"The line has {len(cells)} fields: {shown(' '.join(cells))}."
                raise RowError("malformed_row", message, "STM has: recording channel speaker start end text.")
            start, end = as_seconds(cells[3], "start"), as_seconds(cells[4], "end")
            text = _words("".join(cells[5:]), cells[0])
            if not text or text.lower() == _IGNORED:
                left_out["ignored segment" if text else "empty segment"] += 1
                continue
            (path, channel), (start, end, seconds) = recording(*cells[:2]), span(start, end)
            yield Example(
                text, FileClip(path, start, end, channel), seconds, cells[2], file=str(file), line=line
            )
        except RowError as error:
            yield Problem.of(error, str(file), line)
    yield from omissions(file, TimedText([], left_out))


def _words(text: str, recording: str) -> str:
    text = text[labels.end() :] if (labels := _LABELS.match(text)) else text
    text = _ALTERNATIVES.sub(lambda found: found[1].replace("@", ""), _PRONUNCIATION.sub("", text))
    text = _OPTIONAL.sub(lambda found: "" if found[1].startswith(f"{recording}-") else found[1], text)
    return composed(" ".join(_HESITATION.sub(r"<\1>", text).split()))
