"""A row's audio and its times, as a clip."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from eartune import progress
from eartune.audio.channels import channel_number
from eartune.audio.clip import ArrayClip, BytesClip, Clip, DeferredClip, FileClip, fetched, on_channel
from eartune.audio.shapes import SAMPLE_KEYS, to_clip
from eartune.data.example import Example
from eartune.data.tables import names
from eartune.data.tables.paths import PathFinder
from eartune.data.tables.table import Row, Table, shown
from eartune.data.tables.times import as_seconds
from eartune.data.tables.values import as_text, as_vector, is_blank, scalar, unpadded
from eartune.errors import DataError, RowError
from eartune.options import SAMPLING_RATE, Seconds

Span = tuple[Seconds | None, Seconds | None, Seconds | None]  # start, end and length

_MIXED = ("average", "mix", "mixed", "both", "mono", "stereo")
_PROBED_ROWS = 5
_SAME_LENGTH = 0.15  # seconds; more than a lossy codec's padding


class Recordings:
    def __init__(self, table: Table, columns: Mapping[str, str], paths: PathFinder) -> None:
        self.table, self.columns, self.paths = table, columns, paths
        self.decimal_point = False
        self.already_cut = False

    def calibrate(self, sample: Sequence[Row]) -> None:
        """Settle from the first rows how times are written, and whether they are meant to cut."""
        written = (row.get(self.columns.get(role, "")) for row in sample for role in ("start", "end"))
        self.decimal_point = any(
            isinstance(time, str) and "." in time and "," not in time for time in written
        )
        verdicts = list(islice((v for v in map(self._is_cut, sample) if v is not None), _PROBED_ROWS))
        self.already_cut = bool(verdicts) and all(verdicts)
        if self.already_cut:
            progress.note(
                f"{self.table.name}: the recordings are already cut to the rows' times, and are used whole."
            )

    def is_present(self, row: Row, column: str, rate_column: str | None) -> bool:
        value = row.get(column)
        try:
            path = _path_in(value)
            if path is None:
                to_clip(value, _rate(row.get(rate_column or "")))
            return path is None or self.paths.exists(path)
        except RowError:
            return False

    def read(self, line: int, row: Row) -> tuple[Clip, Seconds | None]:
        """The clip, and its length where the row states it."""
        clip, seconds = self._cut(row)
        if (fetch := self.table.fetch) and isinstance(clip, BytesClip | ArrayClip):
            clip = DeferredClip(
                partial(self._again, fetch, line), f"The audio of row {line} of {self.table.name}"
            )
        return on_channel(clip, self._channel(row)), seconds

    def from_the_beginning(self, example: Example) -> Example:
        """In a table with offsets, as NeMo has them, a duration without one cuts from 0."""
        clip = example.audio
        if isinstance(clip, FileClip) and clip.start is clip.end is None and example.seconds:
            return replace(example, audio=replace(clip, start=0.0, end=example.seconds))
        return example

    @property
    def has_offsets(self) -> bool:
        return self.columns.get("start", "").lower() == "offset" and not self.already_cut

    def _channel(self, row: Row) -> int | None:
        audio = row.get(self.columns.get("audio", ""))
        cell = row.get(self.columns.get("channel", ""), audio.get("channel") if type(audio) is dict else None)
        if cell is None or is_blank(cell := scalar(cell)):
            return None
        if (number := channel_number(cell)) is None and str(cell).lower() not in _MIXED:
            fix = "Write 0 or 1, A or B, left or right, or nothing to mix them."
            raise RowError("bad_channel", f"The channel is {shown(cell)}.", fix)
        return number

    def _again(self, fetch: Callable[[int], Row], line: int) -> FileClip | BytesClip | ArrayClip:
        return fetched(self._cut(fetch(line))[0])

    def _cut(self, row: Row) -> tuple[Clip, Seconds | None]:
        clip = self._whole(row)
        start, end, seconds = self._span(row)
        if not self.already_cut and (start is not None or end is not None):
            clip = _between(clip, start, end)
        return clip, len(clip.samples) / clip.rate if isinstance(clip, ArrayClip) else seconds

    def _whole(self, row: Row) -> Clip:
        value = row.get(self.columns.get("audio", ""))
        if type(value) is str and value.strip():
            return FileClip(self.paths.find(value))
        if not is_blank(value):
            path = _path_in(value)
            rate = row.get(self.columns.get("rate", ""))
            return to_clip(value, _rate(rate)) if path is None else FileClip(self.paths.find(path))
        if not is_blank(processed := row.get(self.columns.get("processed_audio", ""))):
            mask = row.get(self.columns.get("attention_mask", "attention_mask"))
            samples = unpadded(as_vector(processed, "input_values"), mask)
            with np.errstate(over="ignore"):  # the audit reports what is not finite
                return ArrayClip(samples.astype(np.float32, copy=False), SAMPLING_RATE)
        raise RowError("missing_audio", "The row names no recording.", "Fill it in, or delete the row.")

    def _span(self, row: Row) -> Span:
        start, end = self._time(row, "start"), self._time(row, "end")
        if start is None and end is not None and self.columns.get("start") in row:
            raise RowError("bad_time", "The row has an end and no start.", "Write 0 for the very beginning.")
        try:
            duration = self._time(row, "duration")
        except RowError:
            if start is not None and end is None:
                raise
            duration = None  # only a hint here, and the audit measures it
        return span(
            start, end, None if duration == 0 and self.has_offsets else duration
        )  # NeMo's "to the end"

    def _time(self, row: Row, role: str) -> Seconds | None:
        if (column := self.columns.get(role)) is None:
            audio = row.get(self.columns.get("audio", ""))
            if not isinstance(audio, dict):
                return None
            row = audio  # {"audio": {"path": ..., "start_time": ..., "end_time": ...}}
            keys = (key for key in map(str, row) if names.meaning(key)[0] == role and key != "length")
            if (column := next(keys, None)) is None:
                return None
        return as_seconds(row.get(column), role, names.seconds_per_unit(column), self.decimal_point)

    def _is_cut(self, row: Row) -> bool | None:
        """Whether the times only say where the clip once lay in a longer recording. None: cannot tell."""
        try:
            start, end, _ = self._span(row)
            if start is None or end is None or start < 2 * _SAME_LENGTH:
                return None
            from eartune.audio.decode import stream

            decoded = 0.0
            for samples in stream(self._whole(row)):
                decoded += len(samples) / SAMPLING_RATE
                if decoded > min(end - start + _SAME_LENGTH, 120):
                    return False
            return decoded > end - start - _SAME_LENGTH
        except DataError:
            return None


def span(start: Seconds | None, end: Seconds | None, duration: Seconds | None = None) -> Span:
    """A duration cuts only beside a start: alone, it describes the whole file."""
    if end == -1:  # Kaldi's "to the end"
        end = None
    if end is None and start is not None and duration is not None:
        end = round(start + duration, 9)
    if start is not None and start < 0:
        raise RowError(
            "bad_time", f"The row starts at {start:g} s, before its recording.", "Correct the time."
        )
    if end is None:
        return start, None, duration if duration is not None and duration > 0 else None
    if not (start or 0) < end < float("inf"):
        message = f"The row ends at {end:g} s, and starts at {start or 0:g} s."
        raise RowError("bad_time", message, "The end must come after the start. Is it a duration?")
    return start, end, round(end - (start or 0), 9)


def _between(clip: Clip, start: Seconds | None, end: Seconds | None) -> Clip:
    clip = fetched(clip)
    if isinstance(clip, FileClip):
        return FileClip(clip.path, start, end, clip.channel)  # for every row, and `replace` is slower
    if isinstance(clip, BytesClip):
        return replace(clip, start=start, end=end)
    length = len(clip.samples) / clip.rate
    if max(start or 0, end or 0) > length + _SAME_LENGTH:
        message = f"The row's times reach {end or start:g} s, and its audio lasts {length:.2f} s."
        raise RowError("bad_time", message, "Give times in seconds from the start of this audio.")
    part = slice(round((start or 0) * clip.rate), None if end is None else round(end * clip.rate))
    return replace(
        clip, samples=clip.samples[part], frames=None if clip.frames is None else clip.frames[part]
    )


def _path_in(value: object) -> str | None:
    """The path that a cell gives, or None if it holds the audio itself."""
    if isinstance(value, Mapping):
        holds = value.get("bytes") or any(value.get(key) is not None for key in SAMPLE_KEYS)
        value = None if holds else value.get("path")
    return as_text(value, "path") if isinstance(value, str | int | float | os.PathLike | np.generic) else None


def _rate(value: object) -> float | None:
    try:
        return as_seconds(value, "rate")
    except RowError:
        raise RowError("bad_array", "The sampling rate is no number.", "Give it in Hz, as 16000.") from None
