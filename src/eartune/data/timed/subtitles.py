"""Subtitles as they are shown, each line on a line of its own.

SubRip, WebVTT and SubViewer are read here, because pysubs2 passes over mistyped times, gives no line numbers,
and keeps ruby text and WebVTT's comments. It reads the rarer formats.
"""

import html
import re
from pathlib import Path

from eartune.data.timed.cue import Cue
from eartune.errors import DataError, import_extra
from eartune.options import Seconds

# Not SAMI, for which pysubs2 makes up each cue's end from the length of its text.
RARER_FORMATS = {".ass": "ass", ".ssa": "ssa", ".ttml": "ttml", ".dfxp": "ttml"}

_TIME = r"(?:(\d{1,4}):)?(\d{1,4}):(\d{1,2})(?:[.,:](\d{1,6}))?"
_TIMING = re.compile(rf"{_TIME}\s*[-–—]{{1,3}} ?>\s*{_TIME}(?:\s.*)?")  # word processors join the dashes
_SUBVIEWER_TIMING = re.compile(rf"{_TIME},{_TIME}")
_MEANT_AS_TIMING = re.compile(r"-?\d\w*:\S+\s*-->|\d+:\d\d:\d\d[.,]\d{3}\W+\d+:\d\d:\d\d[.,]\d{3}$")
_CUE_TIMES = re.compile(r"^ *\d+:\d[\d:.,]* *--> *\d[\d:.,]*(?: +\w+:\S+)* *$", re.MULTILINE)
# Only the formats' own markup: transcripts hold marks such as <unk> and <laugh>, which stay.
_MARKUP = re.compile(
    r"</?(?:[biusc]|v|font|span|lang|ruby|rb)(?:[ .][^<>]{0,200})?>|<\d[\d:.]{0,20}>|\{\\[^{}]{0,200}\}"
    r"|<r[tp](?:[ .][^<>]{0,200})?>[^<>]{0,200}(?:</r[tp]>)?",  # a reading aid above the word; its end tag is optional
    re.IGNORECASE,
)
_BREAK = re.compile(r"<br ?/?>|\[br\]|\\N")
_VOICE = re.compile(r"<v(?:\.[^\s<>]{0,200})? ([^<>]{1,200})>")
_ENTITY = re.compile(r"&(?:\w{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_DIRECTION_MARKS = dict.fromkeys([0x200E, 0x200F, *range(0x202A, 0x202F)])
_ASIDE = re.compile(r"NOTE(\s|$)|(STYLE|REGION)$")


def has_cues(text: str) -> bool:
    return "-->" in text and _CUE_TIMES.search(text) is not None


def captions_in(path: Path, text: str) -> list[Cue]:
    """The cues that hold text, in the file's order."""
    if path.suffix.lower() in RARER_FORMATS:
        return _of_rarer_format(path, text)
    lines = [line.strip() for line in text.split("\n")]
    webvtt = lines[0].startswith("WEBVTT")
    form = _SUBVIEWER_TIMING if path.suffix.lower() == ".sbv" else _TIMING
    timings = {}
    for index, line in enumerate(lines):
        if timing := form.fullmatch(line):
            timings[index] = timing.groups()
        elif _MEANT_AS_TIMING.match(line[:100]):
            raise DataError(
                f"{path}:{index + 1}  The cue's times cannot be read. "
                "Write them as 00:01:02,500 --> 00:01:04,000."
            )
    if not timings and not webvtt and any(lines):
        raise DataError(f"{path} has no cues. Each needs a line such as 00:01:02,500 --> 00:01:04,000.")

    cues = []
    for index, following in zip(timings, [*list(timings)[1:], None], strict=False):
        body = "\n".join(_payload(lines[index + 1 : following], webvtt, is_last=following is None))
        voices = {html.unescape(voice).strip() for voice in _VOICE.findall(body)}
        if shown := _plain(body):
            start, end = _seconds(*timings[index][:4]), _seconds(*timings[index][4:])
            cues.append(Cue(start, end, shown, index + 1, voices.pop() if len(voices) == 1 else None))
    return cues


def _of_rarer_format(path: Path, text: str) -> list[Cue]:
    pysubs2 = import_extra("pysubs2", "subtitles")
    try:
        events = pysubs2.SSAFile.from_string(text, RARER_FORMATS[path.suffix.lower()])
    except Exception as error:  # its parsers let their own and the XML library's errors through
        raise DataError(f"{path} cannot be read as subtitles ({error}). Save it as SubRip.") from error
    return [
        Cue(event.start / 1000, event.end / 1000, shown, number, event.name.strip() or None)
        for number, event in enumerate(events, 1)
        if event.is_text and (shown := _plain(event.plaintext))
    ]


def _plain(marked_up: str) -> str:
    text = _MARKUP.sub("", _BREAK.sub("\n", marked_up))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).translate(_DIRECTION_MARKS)
    return "\n".join(" ".join(words) for line in text.split("\n") if (words := line.split()))


def _payload(lines: list[str], webvtt: bool, is_last: bool) -> list[str]:
    """Of the lines between two timings, those that are neither the next cue's name nor a comment."""
    if lines and not is_last:
        after_gap = len(lines) > 1 and not lines[-2]
        if lines[-1].isdigit() or (webvtt and after_gap):
            lines = lines[:-1]
    for index in range(1, len(lines)):
        if webvtt and not lines[index - 1] and _ASIDE.match(lines[index]):
            return lines[:index]
    return lines


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> Seconds:
    return float(f"{int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction or 0}")
