"""Text with its place in a recording, as every timed format gives it."""

from collections import Counter
from dataclasses import dataclass, field

from eartune.options import Seconds


@dataclass(frozen=True, slots=True)
class Cue:
    start: Seconds
    end: Seconds
    text: str  # without markup
    line: int  # of the cue's times; where a format has no lines to speak of, its number
    speaker: str | None = None
    channel: int | None = None


@dataclass
class TimedText:
    cues: list[Cue]
    left_out: Counter[str] = field(default_factory=Counter)  # by a noun for it, such as "sound description"
    unread_tiers: list[str] = field(default_factory=list)
