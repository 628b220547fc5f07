"""Columns that seem to say which part of a recording a row is, and that were not used."""

import re
from collections.abc import Iterable, Iterator, Mapping

from eartune.audio.channels import channel_number
from eartune.data.example import Problem
from eartune.data.tables.columns.content import Column
from eartune.data.tables.table import shown

_TIMES = {"start", "begin", "onset", "offset", "end", "stop", "trim", "timestamp", "timestamps", "span"}
_NOT_OF_AUDIO = {"date", "year", "char", "word", "token", "line", "page", "utc", "unix"}
_PARTS = {"segments", "regions", "spans", "intervals", "supervisions", "timestamps", "utterances", "turns"}
_CHANNELS = {"channel", "chan", "ch", "side", "track"}
_SPEEDS = ({"speed"}, {"speed", "factor"}, {"tempo"})
_LATEST = 1e9  # past this, a number is a date


def unused_columns(source: str, columns: Iterable[Column], used: Mapping[str, str]) -> Iterator[Problem]:
    for column in columns:
        if column.values and column.name not in used.values() and (found := _effect(column, used)):
            message = f"The column {shown(column.name)} is not used, so {found[0]}."
            yield Problem("unused_column", "warning", source, 0, message, found[1])


def _effect(column: Column, used: Mapping[str, str]) -> tuple[str, str] | None:
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower()))
    is_cut = "start" in used and ("end" in used or "duration" in used)
    is_listed = column.holds_arrays or any(text.startswith(("[", "(")) for text in column.texts)
    is_range = any(re.fullmatch(r"[\d:.,]+ ?[-–>]+ ?[\d:.,]+", text) for text in column.texts)
    has_times = (
        is_listed or is_range or ("timestamp" not in words and 0 < max(column.numbers, default=0) < _LATEST)
    )
    names_times = (
        words & _TIMES or (is_range and words & {"time", "times", "segment"})
    ) and not words & _NOT_OF_AUDIO
    if not is_cut and ((names_times and has_times) or (words & _PARTS and is_listed)):
        return "each row gets its whole recording", "To cut it, give each row start and end, in seconds."
    if "channel" not in used and words & _CHANNELS and not words & {"count", "num", "n", "number"}:
        sides = [text for text in column.texts if channel_number(text) is not None]
        has_two_sides = column.role == "channel" and len(set(column.texts)) <= 2  # more are publishers
        if has_two_sides or (sides and not (words & {"track"} and column.numbers)):
            fix = "To pick one, call the column channel and write 0 or 1, A or B, left or right."
            return "the channels of each recording are mixed", fix
    if words in _SPEEDS and any(number != 1 for number in column.numbers):
        return "each recording is heard at its own speed", "Training varies the speed by itself."
    return None
