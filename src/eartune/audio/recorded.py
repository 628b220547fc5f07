"""A clip's audio at its own rate and with the channels that it names, refused if it is not whole and finite."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from eartune.audio import limits
from eartune.audio.block import BLOCK_FRAMES, Block
from eartune.audio.clip import ArrayClip, BytesClip, Clip, FileClip, describe, fetched
from eartune.audio.encoded import Encoded, open_encoded
from eartune.audio.error import AudioError, CodecError, no_such_channel
from eartune.audio.headers import guess_content, read_header
from eartune.audio.sndfile import SndfileReader
from eartune.options import SAMPLING_RATE, Seconds

# Times in manifests and subtitles are rounded, so the last segment often ends a little after its recording.
MAX_OVERSHOOT: Seconds = 0.5
DECODERS_AGREE_WITHIN: Seconds = 0.03


def recorded_blocks(clip: Clip, limit: Seconds = limits.MAX_SECONDS) -> Iterator[Block]:
    """At least one block, or an `AudioError`."""
    clip = fetched(clip)
    name, seconds = describe(clip), 0.0
    blocks = _array_blocks(clip, limit) if isinstance(clip, ArrayClip) else _encoded_blocks(clip, limit)
    for block in blocks:
        limits.require_format(name, block.rate, block.frames.shape[1])
        if clip.channel is not None and not isinstance(clip, ArrayClip):
            if clip.channel >= block.frames.shape[1]:
                raise no_such_channel(_name_of_whole(clip), clip.channel, block.frames.shape[1])
            block = Block(block.frames[:, clip.channel, None], block.rate)
        limits.require_duration(name, seconds + block.seconds, limit)
        if not (finite := np.isfinite(block.frames)).all():
            first = seconds + finite.all(axis=1).argmin() / block.rate
            raise AudioError(
                "non_finite_audio",
                f"{name} has NaN or infinite samples, the first after {first:.2f} s.",
                "Make it again from the original; scaling silence by its own peak is a common cause.",
            )
        seconds += block.seconds
        yield block
    if not round(seconds * SAMPLING_RATE):
        raise AudioError("empty_audio", f"{name} is empty: it holds no audio.", "Record or copy it again.")


def _name_of_whole(clip: FileClip | BytesClip) -> str:
    return describe(replace(clip, start=None, end=None, channel=None))


def _array_blocks(clip: ArrayClip, limit: Seconds) -> Iterator[Block]:
    limits.require_format(describe(clip), clip.rate, 1)
    limits.require_duration(describe(clip), len(clip.samples) / clip.rate, limit)
    frames = clip.samples[:, None] if clip.frames is None else clip.frames
    for first in range(0, len(frames), BLOCK_FRAMES):
        yield Block(np.asarray(frames[first : first + BLOCK_FRAMES], np.float32), clip.rate)


def _encoded_blocks(clip: FileClip | BytesClip, limit: Seconds) -> Iterator[Block]:
    start, end = clip.start or 0.0, clip.end
    name = _name_of_whole(clip)
    if not (0 <= start < math.inf and (end is None or start < end < math.inf)):
        raise AudioError(
            "bad_segment",
            f"{describe(clip)} is no stretch of time.",
            "A segment starts at 0 or later and ends after it starts, in seconds.",
        )
    if end is not None:
        limits.require_duration(describe(clip), end - start, limit)
    with open_encoded(clip) as file:
        if not file.size:
            raise AudioError("empty_audio", f"{name} is empty: it has 0 bytes.", "Record or copy it again.")
        yield from _Decoding(file, name, start, end, limit).blocks()


class _Decoding:
    """One pass over a stretch of a file, which then judges whether it got all that it should have."""

    def __init__(self, file: Encoded, name: str, start: Seconds, end: Seconds | None, limit: Seconds) -> None:
        self.file, self.name, self.start, self.end, self.limit = file, name, start, end, limit
        self.header = read_header(file)
        self.is_cut_off = self.header.end > file.size
        self.reached = start
        self.length: Seconds | None = None  # of the whole recording, where its header tells it
        self.is_length_exact = False

    def blocks(self) -> Iterator[Block]:
        if self.is_cut_off and self.end is None:  # a segment in the part that is there can still be used
            sign = f"it stops after {self.file.size:,} bytes, short of what its header promises"
            raise _cut_off(self.name, sign)
        for block in self._by_either_library():
            self.reached += block.seconds
            yield block
        self._require_whole()
        self._require_segment_inside()

    def _by_either_library(self) -> Iterator[Block]:
        if self.header.suits_sndfile:
            with suppress(CodecError), closing(SndfileReader(self.file)) as sound:
                self.length = sound.seconds
                self._require_limits(sound.rate, sound.channels, sound.seconds)
                try:
                    yield from sound.blocks(self.start, self.end)
                    return
                finally:
                    self.is_length_exact = not sound.may_fall_short
        # FFmpeg also takes over where libsndfile gives up midway, as it does in some apps' Opus files.
        from eartune.audio.ffmpeg import FfmpegReader  # PyAV is slow to import, and WAV does without it

        try:
            with closing(FfmpegReader(self.file)) as media:
                if media.rate:  # some streams tell it only with their first frame
                    self._require_limits(media.rate, media.channels, media.seconds)
                yield from media.blocks(self.reached, self.end)
        except CodecError as error:
            if self.length is None and not self.is_cut_off:
                raise _undecodable(self.file, self.name, error) from error
            self.is_cut_off = True

    def _require_limits(self, rate: int, channels: int, seconds: Seconds) -> None:
        limits.require_format(self.name, rate, channels)
        limits.require_duration(self.name, (self.end or seconds) - self.start, self.limit)

    def _require_whole(self) -> None:
        reached, end = self.reached + DECODERS_AGREE_WITHIN, self.end or math.inf
        if self.length is not None and self.is_length_exact and reached < min(self.length, end):
            sign = f"it gives {self.reached:.2f} s of the {self.length:.2f} s that its header promises"
            raise _cut_off(self.name, sign if self.end is None else f"it lacks audio before {end:.2f} s")
        if reached < self.header.seconds and self.end is None:
            sign = f"it gives {self.reached:.1f} s of the {self.header.seconds:.1f} s or more that it should"
            raise _cut_off(self.name, sign)
        if self.is_cut_off and reached < end:
            raise _cut_off(
                self.name, "it stops early" if self.end is None else f"it stops before {end:.2f} s"
            )

    def _require_segment_inside(self) -> None:
        start, end, gave_audio = self.start, self.end, self.reached > self.start
        if gave_audio and self.reached >= (end or 0) - MAX_OVERSHOOT:
            return
        length = self.length or (self.reached if gave_audio else None)
        if (not start and end is None) or (length and end and length >= end):
            return  # an empty file, or a pause in which nothing was sent
        lasts = f"ends before {start:.2f} s" if length is None else f"lasts {length:.2f} s"
        stretch = f"starts at {start:.2f} s" if end is None else f"runs from {start:.2f} s to {end:.2f} s"
        raise AudioError(
            "bad_segment",
            f"{self.name} {lasts}, and the segment {stretch}.",
            "Check that the times are in seconds and belong to this recording.",
        )


def _cut_off(name: str, sign: str) -> AudioError:
    return AudioError(
        "cut_off_audio",
        f"{name} is cut off or damaged: {sign}.",
        "Copy or download it again. If this is all there is, save it anew from an audio editor.",
    )


def _undecodable(file: Encoded, name: str, error: CodecError) -> AudioError:
    content = guess_content(file)
    return AudioError(
        "undecodable_audio",
        f"{name} is not audio: it holds {content}." if content else f"{name} cannot be decoded: {error}.",
        "Replace it with the recording, as WAV, FLAC, MP3, Ogg, M4A or any other ordinary format.",
    )
