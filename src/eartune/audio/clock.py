"""Keeping sound on its container's clock, which is the one that players show and subtitles follow."""

from collections.abc import Iterator

import av
import numpy as np
from av.container import InputContainer

from eartune.audio.block import BLOCK_FRAMES, Block
from eartune.audio.limits import HOUR
from eartune.options import Seconds

# Without a picture, only these stamp their sound with true times. Others count samples, or start again.
_STAMPED = ("matroska", "mov", "mpegts", "flv")
_JITTER: Seconds = 0.15  # a codec's delay and a live recorder's uneven stamps are less
_SPLICE: Seconds = 10.0  # a broadcast's clock jumps where recordings were joined; FFmpeg judges by this too


class Clock:
    """Of one open container. Its timestamps are in seconds here."""

    def __init__(self, container: InputContainer) -> None:
        moving = (
            stream
            for stream in container.streams.video
            if not stream.disposition & av.stream.Disposition.attached_pic and stream.start_time is not None
        )
        self.picture = next(moving, None)
        self._is_stamped = self.picture is not None or container.format.name.startswith(_STAMPED)
        self._may_jump = container.format.name in ("mpegts", "mpeg")
        # A damaged stamp must not become days of silence.
        self._longest_gap = (container.duration or 0) / av.time_base or HOUR
        self._due: Seconds | None = None  # the next frame's stamp, if it follows at once
        self._shown: Seconds | None = None  # how far the picture has run without a jump

    def zero(self, first_sound: Seconds) -> Seconds:
        """The timestamp that a player calls 0."""
        if self.picture is None:
            return first_sound
        first_picture = float((self.picture.start_time or 0) * (self.picture.time_base or 0))
        return first_picture if _JITTER < first_sound - first_picture <= self._longest_gap else first_sound

    def see(self, packet: av.Packet) -> None:
        """One of the picture's."""
        if packet.pts is not None and packet.time_base:
            time = float(packet.pts * packet.time_base)
            if self._shown is None or abs(time - self._shown) <= _SPLICE:
                self._shown = time

    def enter_at(self, stamp: Seconds) -> None:
        """After a seek."""
        self._due = self._shown = stamp

    def pause_before(self, frame: av.AudioFrame) -> Seconds:
        """How long the clock ran without sound. Each frame is asked about once, in order."""
        stamp, pause = frame.time, 0.0
        if stamp is None:
            stamp = self._due
        elif self._due is None:
            pause = stamp - self.zero(stamp)
        elif abs(gap := stamp - self._due) <= _JITTER or -_SPLICE < gap < 0:
            stamp = self._due  # small differences add up, until they are worth a pause
        elif gap < 0 or (self._may_jump and gap > _SPLICE and (self._shown or 0) < stamp - _SPLICE):
            self._shown = stamp
        elif self._is_stamped and gap <= self._longest_gap:
            pause = gap
        if stamp is not None:
            self._due = stamp + frame.samples / frame.sample_rate
        return pause


def silence(seconds: Seconds, rate: int, channels: int) -> Iterator[Block]:
    count = round(seconds * rate)
    for first in range(0, count, BLOCK_FRAMES):
        yield Block(np.zeros((min(BLOCK_FRAMES, count - first), channels), np.float32), rate)
