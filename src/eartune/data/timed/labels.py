"""Text files with times on each line: Audacity's labels, ELAN's and Praat's lists, and Whisper's printout."""

import csv
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from eartune.audio.channels import channel_number
from eartune.data.tables import names
from eartune.data.tables.paths import is_audio_name
from eartune.data.tables.table import SAMPLE_ROWS, shown
from eartune.data.tables.times import as_seconds
from eartune.data.timed.cue import Cue
from eartune.data.timed.tiers import Tier
from eartune.errors import DataError, RowError

Entry = tuple[str, str, Cue]  # a tier, its participant, and one of its cues
Line = tuple[int, list[str]]  # its number and its cells

_TIME = re.compile(r"-?(?:\d{1,4}:){0,3}\d{1,9}(?:[.,]\d{1,20})?")
_EXACT = r"(?:\d{1,4}:){0,2}\d{1,9}[.,]\d{1,20}"
_SPACED = re.compile(rf"(\[)?({_EXACT})s?(?: +| ?-+>? ?)({_EXACT})s?(?(1)\]:? *| +)(.*)")
_ELAN_HEADING = re.compile(r"(Begin Time|End Time|Duration) - (\S+)")
_PRAAT_HEADINGS = {"tmin": "start", "tmax": "end"}
_TIME_ROLES = ("start", "end", "duration")
# Audacity gives a label's frequencies on a line below it, and ELAN may begin with its recordings.
_ASIDES = ("\\\t", "#", '"#')


def read_tiers(path: Path, text: str) -> list[Tier]:
    """None, unless most lines have times."""
    lines = _lines(path, text)
    if lines and _is_header(header := lines[0][1]):
        lines = lines[1:]
        found = [list(_under_header(path, header, cells, number)) for number, cells in lines]
    else:
        found = [list(_by_position(cells, number, len(lines))) for number, cells in _speakers_first(lines)]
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
    # Taken for ends, durations would cut the first lines wrongly, and show only in the later ones.
    backward = [cue for (_, _, cue), *_ in found if cue.end < cue.start]
    if len(backward) >= len(found) / 2:
        raise DataError(
            f"{path}:{backward[0].line}  The second time is before the first, as a duration would be. "
            "Export the file with each line's end time."
        )
    return list(tiers.values())


def is_list_of_labels(path: Path, text: str) -> bool:
    """Whether a CSV or TSV file is one, and no table whose columns have their usual names."""
    for _, cells in _lines(path, text)[:SAMPLE_ROWS]:
        if _is_header([name for name in cells if name not in _PRAAT_HEADINGS and " - " not in name]):
            return False
    tiers = read_tiers(path, text)
    return bool(tiers) and all(tier.name != path.stem for tier in tiers)  # else that column names recordings


def _lines(path: Path, text: str) -> list[Line]:
    kept = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    kept = [(number, line) for number, line in kept if not line.startswith(_ASIDES)]
    if path.suffix.lower() != ".csv" or not kept or "\t" in kept[0][1]:
        return [(number, [cell.strip() for cell in line.split("\t")]) for number, line in kept]
    delimiter = ";" if all(line.count(";") > 1 for _, line in kept) else ","
    try:
        rows = [next(csv.reader([line], delimiter=delimiter, strict=True)) for _, line in kept]
    except csv.Error:
        return []
    return [(number, [cell.strip() for cell in row]) for (number, _), row in zip(kept, rows, strict=True)]


def _heading(name: str) -> tuple[str | None, float]:
    """The role of a column, and for times the seconds in their unit."""
    if elan := _ELAN_HEADING.fullmatch(name):
        return names.meaning(elan[1])[0], 0.001 if elan[2] == "msec" else 1.0
    return _PRAAT_HEADINGS.get(name) or names.meaning(name)[0], names.seconds_per_unit(name)


def _is_header(cells: list[str]) -> bool:
    return len({_heading(name)[0] for name in cells}.intersection(_TIME_ROLES)) > 1


def _speakers_first(lines: list[Line]) -> list[Line]:
    """Of two cells behind the times, the one that says much less is the speaker."""
    if not all(len(cells) == 4 and all(map(_TIME.fullmatch, cells[:2])) for _, cells in lines):
        return lines
    sizes = {place: sum(map(len, {cells[place] for _, cells in lines})) for place in (2, 3)}
    speaker, text = sorted(sizes, key=sizes.__getitem__)
    are_names = all(cells[speaker] and not _TIME.fullmatch(cells[speaker]) for _, cells in lines)
    if not are_names or sizes[text] < 2 * sizes[speaker]:
        return lines
    return [(number, [cells[speaker], *cells[:2], cells[text]]) for number, cells in lines]


def _by_position(cells: list[str], number: int, lines: int) -> Iterator[Entry]:
    """[tier [participant]] start end [duration] text. ELAN may give each time in several forms, and its file."""
    if len(cells) == 1:
        spaced = _SPACED.fullmatch(cells[0])
        if spaced and (lines > 1 or spaced[1]):  # "1.5 2.5 or more" may be a sentence
            yield from _entry("", "", spaced[2], spaced[3], spaced[4], number)
        return
    if len(cells) == 2 and re.fullmatch(_EXACT, cells[0]) and not _TIME.fullmatch(cells[1]):
        cells = [cells[0], *cells]  # Audacity reads this as a point
    cells = [cell for cell in cells if not cell.lower().endswith(".eaf")]
    about = list(takewhile(lambda cell: not _TIME.fullmatch(cell), cells))
    if not about and cells[1:2] == [""]:  # a tier whose name is a number, without a participant
        about = cells[:2]
    rest = cells[len(about) :]
    times = list(takewhile(_TIME.fullmatch, rest[:-1] if len(rest) > 2 else rest))
    text, *surplus = rest[len(times) :] or [""]
    names_audio = any(map(is_audio_name, about)) or (is_audio_name(text) and " " not in text)
    if len(about) > 3 or len(times) < 2 or any(surplus) or names_audio:
        return
    forms = len({(time.count(":"), time.isdigit()) for time in times}) if len(times) > 3 else 1
    tier, participant, *_ = *about, "", ""
    scale = 0.001 if about and all(map(str.isdigit, times)) else 1.0
    if forms < len(times):
        yield from _entry(tier, participant, times[0], times[forms], text, number, scale)


def _under_header(path: Path, header: list[str], cells: list[str], number: int) -> Iterator[Entry]:
    """ELAN's form with a column for each tier, or a table of times and text."""
    times: dict[str, float | None] = {}
    tier, speaker, channel, texts = "", "", None, {}
    for name, cell in zip(header, cells + [""] * len(header), strict=False):
        role, scale = _heading(name)
        if role in _TIME_ROLES:
            times.setdefault(role, _seconds(cell, scale))
        elif role == "channel":
            if (channel := channel_number(cell)) is None and cell:
                raise DataError(f"{path}:{number}  The channel is {shown(cell)}. Write 0 or 1, A or B.")
        elif name.lower() == "tier":
            tier = cell
        elif role == "speaker" or name.lower() == "participant":
            speaker = cell
        elif name and role != "audio":
            texts[name] = cell
    start, end, duration = map(times.get, _TIME_ROLES)
    if end is None and start is not None and duration is not None:
        end = round(start + duration, 9)
    named = [name for name in texts if _heading(name)[0] == "text" or name.lower() == "annotation"]
    if named and not any(map(_ELAN_HEADING.fullmatch, header)):
        texts = {"": texts[named[0]]}  # the other columns of a table are no tiers
    for name, text in (texts or {"": ""}).items():
        if start is not None and end is not None:
            yield tier or speaker or name, speaker, Cue(start, end, text, number, channel=channel)


def _entry(
    tier: str, participant: str, start: str, end: str, text: str, line: int, scale: float = 1.0
) -> Iterator[Entry]:
    first, last = _seconds(start, scale), _seconds(end, scale)
    if first is not None and last is not None:
        yield tier, participant, Cue(first, last, text, line)


def _seconds(cell: str, scale: float) -> float | None:
    try:
        return as_seconds(cell, "time", scale)
    except RowError:
        return None
