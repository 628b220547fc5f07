"""What a model heard in one recording."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from eartune.options import Seconds
from eartune.results.record import Measured

# SubRip has no escapes. An invisible word joiner keeps a player from reading these as tags or as a time line.
_SUBRIP_MARKUP = re.compile(r"<(?=[/\w])|\{(?=\\)|--(?=>)")


@dataclass(frozen=True, slots=True)
class Segment(Measured):
    start: Seconds
    end: Seconds
    text: str
    channel: int | None = None  # where each was heard apart


@dataclass(frozen=True, slots=True)
class TimedWord(Measured):
    start: Seconds
    end: Seconds
    word: str
    confidence: float  # 0 to 1
    channel: int | None = None


@dataclass(frozen=True)
class Transcript(Measured):
    audio: str  # the path as it was given, or a description of audio in memory
    text: str = ""  # of a dialogue, a line for each turn
    segments: tuple[Segment, ...] = ()  # the stretches between pauses that the model heard one at a time
    words: tuple[TimedWord, ...] | None = None  # None unless words were timed
    language: str | None = None
    error: str | None = None  # why this recording, one of several, could not be read
    path: Path | None = None  # the file written under `out`
    _cues: Callable[[], tuple[Segment, ...]] = field(default=tuple, repr=False, compare=False)

    def to_srt(self) -> str:
        """SubRip subtitles. Where words were not timed, a segment's time is shared out by length of text."""
        return "".join(
            f"{number}\n{_times(cue, ',')}\n{label_of(cue.channel)}"
            + _SUBRIP_MARKUP.sub("\\g<0>\u2060", cue.text)
            + "\n\n"
            for number, cue in enumerate(self._cues(), 1)
        )

    def to_vtt(self) -> str:
        """WebVTT subtitles, timed as `to_srt` times them."""
        return "WEBVTT\n\n" + "".join(
            f"{_times(cue, '.')}\n{_voice(cue.channel)}{html.escape(cue.text, quote=False)}\n\n"
            for cue in self._cues()
        )

    def _formatted(self, format: str) -> str:
        return {"txt": self._to_txt, "srt": self.to_srt, "vtt": self.to_vtt}[format]()

    def _to_txt(self) -> str:
        channels = [channel for channel, _ in groupby(segment.channel for segment in self.segments)] or [None]
        turns = self.text.split("\n", len(channels) - 1)
        return "".join(f"{label_of(channel)}{turn}\n" for channel, turn in zip(channels, turns, strict=True))


@dataclass(frozen=True)
class TranscriptStream:
    """Each recording's transcript as soon as it is done. It can be iterated once, and does nothing before."""

    _length: int
    _transcripts: Iterator[Transcript]

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Transcript]:
        return self._transcripts


def label_of(channel: int | None) -> str:
    """What stands before a turn of a dialogue."""
    return "" if channel is None else f"Channel {channel}: "


def _voice(channel: int | None) -> str:
    return "" if channel is None else f"<v Channel {channel}>"


def _times(cue: Segment, mark: str) -> str:
    return " --> ".join(
        f"{ms // 3_600_000:02d}:{ms // 60_000 % 60:02d}:{ms // 1000 % 60:02d}{mark}{ms % 1000:03d}"
        for ms in (round(cue.start * 1000), round(cue.end * 1000))
    )
