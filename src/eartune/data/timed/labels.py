"""Text files with times on each line: Audacity's labels, ELAN's tab-delimited export, and Whisper's printout."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from eartune.data.tables.paths import is_audio_name
from eartune.data.tables.times import as_seconds
from eartune.data.timed.cue import Cue
from eartune.data.timed.tiers import Tier
from eartune.errors import DataError, RowError

Entry = tuple[str, str, Cue]  # a tier, its participant, and one of its cues

_TIME = re.compile(r"(?:\d{1,4}:){0,3}\d{1,9}(?:[.,]\d{1,20})?")
_EXACT = r"(?:\d{1,4}:){0,2}\d{1,9}[.,]\d{1,20}"
_SPACED = re.compile(rf"(\[)?({_EXACT})s?(?: +| ?-+>? ?)({_EXACT})s?(?(1)\]:? *| +)(.*)")
_HEADING = re.compile(r"(begin|start|end|duration)(?: time)?(?: - (\S+))?", re.IGNORECASE)
# Audacity gives a label's frequencies on a line below it, and ELAN may begin with its recordings.
_ASIDES = ("\\\t", "#", '"#')


def read_tiers(path: Path, text: str) -> list[Tier]:
    """None, unless most lines have times."""
    lines = [
        (n, line)
        for n, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.startswith(_ASIDES)
    ]
    header = _cells(lines[0][1]) if lines else []
    if sum(bool(_HEADING.fullmatch(name)) for name in header) > 1:
        found = [list(_under_header(header, _cells(line), number)) for number, line in lines[1:]]
        lines = lines[1:]
    else:
        found = [list(_by_position(line, number, len(lines))) for number, line in lines]
    if sum(map(bool, found)) <= len(found) / 2:
        return []
    tiers: dict[str, Tier] = {}
    for (number, _), entries in zip(lines, found, strict=True):
        if not entries:
            raise DataError(
                f"{path}:{number}  The line's times cannot be read. Write its start, its end and its text, "
                "with a tab between them."
            )
        for name, participant, cue in entries:
            tiers.setdefault(name, Tier(name, [], participant or None)).cues.append(cue)
    return list(tiers.values())


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("\t")]


def _by_position(line: str, number: int, lines: int) -> Iterator[Entry]:
    """[tier [participant]] start end [duration] text. ELAN may give each time in several forms."""
    if "\t" not in line:
        spaced = _SPACED.fullmatch(line.strip())
        if spaced and (lines > 1 or spaced[1]):  # "1.5 2.5 or more" may be a sentence
            yield from _entry("", "", spaced[2], spaced[3], spaced[4], number)
        return
    cells = _cells(line)
    names = list(takewhile(lambda cell: not _TIME.fullmatch(cell), cells))
    if not names and not cells[1]:  # a tier whose name is a number, without a participant
        names = cells[:2]
    rest = cells[len(names) :]
    times = list(takewhile(_TIME.fullmatch, rest[:-1] if len(rest) > 2 else rest))
    if len(names) > 3 or len(times) < 2 or any(map(is_audio_name, cells)):
        return
    forms = len({(time.count(":"), time.isdigit()) for time in times}) if len(times) > 3 else 1
    tier, participant, *_ = *names, "", ""
    scale = 0.001 if names and all(map(str.isdigit, times)) else 1.0
    if forms < len(times):
        text = "".join(rest[len(times) : len(times) + 1])
        yield from _entry(tier, participant, times[0], times[forms], text, number, scale)


def _under_header(header: list[str], cells: list[str], number: int) -> Iterator[Entry]:
    """ELAN's form with a column for each tier, or a table of start, end and text."""
    times: dict[str, str] = {}
    others = {}
    for name, cell in zip(header, cells, strict=False):
        if heading := _HEADING.fullmatch(name):
            times.setdefault(
                heading[1].lower().replace("begin", "start"), cell + "ms" * (heading[2] == "msec")
            )
        elif name.lower() not in ("", "file", "file path"):
            others[name] = cell
    about = {
        name.lower(): others.pop(name)
        for name in list(others)
        if name.lower() in ("tier", "speaker", "participant")
    }
    for name, text in (others or {"": ""}).items() if {"start", "end"} <= times.keys() else ():
        speaker = about.get("speaker") or about.get("participant", "")
        tier = about.get("tier") or speaker or ("" if name.lower() in ("text", "annotation") else name)
        yield from _entry(tier, speaker, times["start"], times["end"], text, number)


def _entry(
    tier: str, participant: str, start: str, end: str, text: str, line: int, scale: float = 1.0
) -> Iterator[Entry]:
    try:
        first, last = as_seconds(start, "start", scale), as_seconds(end, "end", scale)
    except RowError:
        return
    if first is not None and last is not None:
        yield tier, participant, Cue(first, last, text, line)
