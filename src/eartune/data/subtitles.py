"""SubRip and WebVTT cues."""

import html
import re
from dataclasses import dataclass

from eartune.data.tables.values import composed
from eartune.data.textfile import read_text
from eartune.errors import DataError
from eartune.options import PathLike, Seconds

_TIME = r"(?:(\d{1,4}):)?(\d{1,4}):(\d{1,2})(?:[.,:](\d{1,6}))?"
_TIMING = re.compile(rf"{_TIME}\s*[-–—]{{1,3}} ?>\s*{_TIME}(?:\s.*)?")  # word processors join the dashes
_MEANT_AS_TIMING = re.compile(r"-?\d\w*:\S+\s*-->|\d+:\d\d:\d\d[.,]\d{3}\W+\d+:\d\d:\d\d[.,]\d{3}$")
# Only the formats' own markup: transcripts hold marks such as <unk> and <laugh>, which stay.
_MARKUP = re.compile(
    r"</?(?:[biusc]|v|font|lang|ruby)(?:[ .][^<>]{0,200})?>|<rt>[^<>]{0,200}</rt>|<\d[\d:.]{0,20}>"
    r"|\{\\[^{}]{0,200}\}",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&(?:\w{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_ASIDE = re.compile(r"NOTE(\s|$)|(STYLE|REGION)$")


@dataclass(frozen=True, slots=True)
class Cue:
    start: Seconds
    end: Seconds
    text: str  # on one line, without markup
    line: int  # of the cue's times


def read_cues(path: PathLike, encoding: str | None = None) -> list[Cue]:
    """The cues that hold text, in the file's order."""
    lines = [line.strip() for line in read_text(path, encoding).split("\n")]
    webvtt = lines[0].startswith("WEBVTT")
    timings = {}
    for index, line in enumerate(lines):
        if timing := _TIMING.fullmatch(line):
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
        body = _spoken(lines[index + 1 : following], webvtt, is_last=following is None)
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", " ".join(body)))
        if text := composed(" ".join(text.split())):
            cues.append(Cue(_seconds(*timings[index][:4]), _seconds(*timings[index][4:]), text, index + 1))
    return cues


def _spoken(lines: list[str], webvtt: bool, is_last: bool) -> list[str]:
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
