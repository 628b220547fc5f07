"""Recordings cut at pauses into the stretches that become rows."""

import hashlib
import math
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from eartune.audio.channels import ChannelChoice, channels_differ, chosen_channels
from eartune.audio.clip import Clip, Samples
from eartune.audio.decode import stream
from eartune.errors import DataError
from eartune.inference.ahead import map_ahead
from eartune.inference.recordings import Recording, stated_seconds
from eartune.longform.cutting import Piece, cut, pieces_of
from eartune.longform.dialogue import TURN_PAUSE
from eartune.longform.leaks import without_leaks
from eartune.longform.voice import SPEECH, WINDOW_SECONDS, activity_of
from eartune.options import Seconds
from eartune.progress import note, warn


@dataclass(frozen=True, slots=True)
class Stretch:
    recording: int  # its place among the job's recordings
    channel: int | None
    start: Seconds
    end: Seconds
    spoken: Seconds  # without its pauses
    digest: str  # of its samples

    @property
    def seconds(self) -> Seconds:
        return self.end - self.start


class Sound(NamedTuple):
    stretch: Stretch
    samples: Samples


class Cutter:
    """It cuts alike every time, so a later launch finds the stretches that an earlier one heard."""

    def __init__(self, recordings: Sequence[Recording], channel: ChannelChoice, longest: Seconds) -> None:
        self.recordings, self.channel, self.longest = recordings, channel, longest
        self.lengths = [stated_seconds(recording.clip) for recording in recordings]
        self.errors: dict[int, DataError] = {}  # by the recording's place
        self._starts = [0.0, *accumulate(length or 0.0 for length in self.lengths)]
        self.seconds = None if None in self.lengths else self._starts[-1]

    def reached(self, stretch: Stretch) -> Seconds:
        """How far into all the recordings a stretch ends."""
        return self._starts[stretch.recording] + stretch.end

    def pools(self, seconds: Seconds) -> Generator[list[Sound], None, None]:
        pool, size = [], 0.0
        for sound in self._sounds():
            pool.append(sound)
            size += sound.stretch.seconds
            if size >= seconds:
                yield pool
                pool, size = [], 0.0
        if pool:
            yield pool

    def _sounds(self) -> Iterator[Sound]:
        opened = map_ahead(self._opened, range(len(self.recordings)), threads=min(8, os.cpu_count() or 1))
        is_noted = self.channel is not None
        for place, (recording, sounds) in enumerate(zip(self.recordings, opened, strict=True)):
            channels = set()
            try:
                for sound in sounds.result():
                    channels.add(sound.stretch.channel)
                    yield sound
            except DataError as error:
                self.errors[place] = error
                continue
            if not is_noted and (is_noted := channels_differ(recording.clip)):
                note(
                    f"{recording.name} has clearly different channels, which were mixed. "
                    "--channel each gives each channel rows of its own."
                )
            if len(channels) > 1 and not channels_differ(recording.clip):
                warn(f"{recording.name}: the channels sound alike, so rows come twice. Leave out --channel.")

    def _opened(self, place: int) -> Iterable[Sound]:
        """A short recording is decoded here, on a worker's thread, and a long one as it is needed."""
        clips = chosen_channels(self.recordings[place].clip, self.channel)
        # Somebody has cut a short recording already, unless it is one side of a call.
        if self.channel != "each" and (self.lengths[place] or math.inf) <= self.longest:
            sides = [(clip, pieces_of(stream(clip), self.longest)) for clip in clips]
        else:
            sides = [
                (clip, cut(own, self.longest, pause=TURN_PAUSE)) for clip, own in without_leaks(clips).items()
            ]
        return (_sound(place, clip, piece) for clip, pieces in sides for piece in pieces)


def _sound(place: int, clip: Clip, piece: Piece) -> Sound:
    spoken = float((activity_of(piece.samples).speech >= SPEECH).sum()) * WINDOW_SECONDS
    digest = hashlib.blake2b(piece.samples.tobytes(), digest_size=12).hexdigest()
    stretch = Stretch(place, clip.channel, piece.start, piece.start + piece.seconds, spoken, digest)
    return Sound(stretch, piece.samples)
