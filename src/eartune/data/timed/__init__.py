"""Files that say what is spoken when: subtitles, Praat's and ELAN's tiers, and lists of labels."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from eartune.data.audit.listing import counted
from eartune.data.example import Problem
from eartune.data.tables.values import composed
from eartune.data.textfile import read_text
from eartune.data.timed import elan, labels, praat, subtitles, tiers
from eartune.data.timed.captions import spoken_part
from eartune.data.timed.cue import Cue, TimedText
from eartune.options import DataOptions

__all__ = ["SUFFIXES", "Cue", "TimedText", "omissions", "read_timed"]

SUFFIXES = (".srt", ".vtt", ".textgrid", ".eaf", ".sbv", *subtitles.RARER_FORMATS)


def read_timed(
    path: Path, options: DataOptions, recording: Path | None = None, text: str | None = None
) -> TimedText | None:
    """The speech in a file, a line of text a cue. None if it has no times. `text` spares reading it again."""
    suffix, text = path.suffix.lower(), read_text(path, options.encoding) if text is None else text
    if suffix == ".eaf":
        timed = tiers.spoken_tiers(path, elan.read_tiers(path, text, recording), options.tier)
    elif suffix == ".textgrid" or praat.is_textgrid(text):
        timed = tiers.spoken_tiers(path, praat.read_tiers(path, text), options.tier)
    elif suffix in SUFFIXES or subtitles.has_cues(text):
        timed = spoken_part(subtitles.captions_in(path, text), options.keep_markers)
    elif suffix != ".lab" and (found := labels.read_tiers(path, text)):
        timed = tiers.spoken_tiers(path, found, options.tier)
    else:
        return None
    timed.cues = [replace(cue, text=composed(" ".join(cue.text.split()))) for cue in timed.cues]
    return timed


def omissions(path: Path, timed: TimedText) -> Iterator[Problem]:
    """What of the file is in no cue."""
    if timed.left_out:
        listed = ", ".join(counted(count, noun) for noun, count in timed.left_out.items())
        fix = "To keep sound descriptions, add --keep-markers." * ("sound description" in timed.left_out)
        yield Problem("not_speech", "warning", str(path), 0, f"Left out of the text: {listed}.", fix)
    if timed.unread_tiers:
        message = (
            f"These tiers seem to hold no transcripts, and are not read: {', '.join(timed.unread_tiers)}."
        )
        yield Problem("unread_tier", "warning", str(path), 0, message, "--tier names those to read.")
