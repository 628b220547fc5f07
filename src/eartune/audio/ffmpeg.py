"""Decoding with the FFmpeg libraries inside PyAV: MP3, AAC, video, and whatever libsndfile cannot read."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any, cast

import av
import numpy as np
from numpy.typing import NDArray

from eartune.audio.block import BLOCK_FRAMES, Block
from eartune.audio.clock import Clock, silence
from eartune.audio.encoded import Encoded
from eartune.audio.error import CodecError
from eartune.audio.seek_index import index_of
from eartune.options import Seconds

# Only formats that hold their own audio. Playlists and scripts (hls, dash, concat, sdp) are not among them,
# and with no protocol allowed, nothing in a file can make FFmpeg open another file or an address.
FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dv,eac3,flac,flv,ircam,loas,matroska,mov,mp3,mpc,mpc8,"
    "mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,sox,tak,truehd,tta,voc,w64,wav,wtv,wv,xwma"
)
OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
# Before PyAV 19, which dropped the option, a tag that is not UTF-8 kept the file from opening.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

# A lossy decoder needs some audio before the first sample that it gets right.
LEAD_IN: Seconds = 0.5
UNINDEXED_FORMATS = ("mp3", "aac")
WORTH_AN_INDEX: Seconds = 120.0  # FFmpeg reads this far in a few milliseconds
# A tag in the middle of an MP3, or a broadcast's half first frame, costs a packet or two and is no damage.
MAX_BAD_PACKETS = 4
MAX_BAD_SHARE = 0.001
FRAMES_GATHERED = 64


class FfmpegReader:
    def __init__(self, file: Encoded) -> None:
        self._file = file
        self._open()
        self.rate: int = self._stream.codec_context.sample_rate
        self.channels: int = self._stream.codec_context.channels
        self.seconds: Seconds = (self._container.duration or 0) / av.time_base  # an estimate; 0 if unknown

    def _open(self, format: str | None = None, offset: int = 0) -> None:
        self._file.seek(0)
        options = OPTIONS | {"skip_initial_bytes": str(offset)}
        try:
            self._container = av.open(self._file, "r", format, container_options=options, **_ANY_TAGS)
        except av.FFmpegError as error:
            raise CodecError("it is damaged, or in no known audio format") from error
        stream = self._container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            has_audio = bool(self._container.streams.audio)
            self.close()
            raise CodecError("its audio codec is not known" if has_audio else "it has no audio track")
        self._stream, self._tick = stream, stream.time_base or 1
        self._clock = Clock(self._container)

    def close(self) -> None:
        self._container.close()

    def blocks(self, start: Seconds, end: Seconds | None) -> Iterator[Block]:
        try:
            time, frames = self._frames_near(start)
            yield from _gathered(_between(_converted(frames, self._clock), time, start, end))
        except av.FFmpegError as error:
            raise CodecError(f"it is damaged ({error.strerror})") from error

    def _frames_near(self, start: Seconds) -> tuple[Seconds, Iterator[av.AudioFrame]]:
        """Frames from some time at or before `start`, and that time, on the container's clock."""
        if start <= 2 * LEAD_IN:
            return 0.0, self._frames()
        first = next(self._frames(), None)
        if first is not None and first.time is not None:
            for time, frames in self._entries(self._clock.zero(first.time), start):
                if time <= start - LEAD_IN / 2:
                    return time, frames
        self.close()
        self._open()
        return 0.0, self._frames()

    def _entries(self, origin: Seconds, start: Seconds) -> Iterator[tuple[Seconds, Iterator[av.AudioFrame]]]:
        """Ways to enter the file before `start`, the best first. `origin` is the timestamp of 0 s."""
        file, format = self._file, self._container.format.name
        if format in UNINDEXED_FORMATS and file.path and start > WORTH_AN_INDEX:
            index = index_of(file.path, file.size, file.changed)
            if entry := index.before(origin + start - LEAD_IN, self._packet_places):
                time, offset = entry
                self.close()
                self._open(format, offset)
                yield from self._entered(origin - time)
            return
        # A video may be entered only at a key frame, and some containers land after the time asked for.
        for lead_in in (LEAD_IN, 20 * LEAD_IN):
            if start <= lead_in:
                return
            try:
                timestamp = int((origin + start - lead_in) / self._tick)
                self._container.seek(timestamp, stream=self._stream)
            except (av.FFmpegError, OverflowError):
                continue
            yield from self._entered(origin)

    def _entered(self, origin: Seconds) -> Iterator[tuple[Seconds, Iterator[av.AudioFrame]]]:
        frames = self._frames()
        # The first frame after a seek may be stamped with the time of a packet that gave no sound.
        next(frames, None)
        frame = next(frames, None)
        if frame is not None and frame.time is not None:
            self._clock.enter_at(frame.time)
            yield frame.time - origin, chain([frame], frames)

    def _packet_places(self) -> Iterator[tuple[Seconds, int]]:
        tick = float(self._tick)
        for packet in self._container.demux(self._stream):
            if packet.pts is not None and packet.pos is not None:
                yield packet.pts * tick, packet.pos

    def _sound_packets(self) -> Iterator[av.Packet]:
        picture = self._clock.picture
        for packet in self._container.demux([self._stream] if picture is None else [self._stream, picture]):
            if packet.stream.type == "audio":
                yield packet
            else:
                self._clock.see(packet)

    def _frames(self) -> Iterator[av.AudioFrame]:
        bad = 0
        for count, packet in enumerate(self._sound_packets()):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                bad += 1
                if bad > MAX_BAD_PACKETS + count * MAX_BAD_SHARE:
                    raise


def _converted(frames: Iterable[av.AudioFrame], clock: Clock) -> Iterator[Block]:
    """As interleaved floats, with silence where the clock ran on without sound.

    Broadcasts and joined files change their rate or channels as they go.
    """
    form = None
    for frame in frames:
        if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
            converter = av.AudioResampler(format="flt")
        if pause := clock.pause_before(frame):
            yield from silence(pause, frame.sample_rate, frame.layout.nb_channels)
        for floats in converter.resample(frame):
            channels = floats.layout.nb_channels
            samples = np.frombuffer(cast(bytes, floats.planes[0]), np.float32, floats.samples * channels)
            yield Block(samples.reshape(-1, channels), floats.sample_rate)


def _between(blocks: Iterable[Block], time: Seconds, start: Seconds, end: Seconds | None) -> Iterator[Block]:
    """The part from `start` to `end` of blocks that begin at `time`."""
    rate = place = 0
    for block in blocks:
        if block.rate != rate:
            place = round((place / rate if rate else time) * block.rate)
            rate = block.rate
        first = max(round(start * rate) - place, 0)
        last = len(block.frames) if end is None else max(round(end * rate) - place, 0)
        if first < min(last, len(block.frames)):
            yield Block(block.frames[first:last], rate)
        place += len(block.frames)
        if end is not None and place >= round(end * rate):
            return


def _gathered(blocks: Iterable[Block]) -> Iterator[Block]:
    """A codec's frames last about 20 ms, and NumPy is slow on so little."""
    for (rate, _), alike in groupby(blocks, key=lambda block: (block.rate, block.frames.shape[1])):
        held: list[NDArray[np.float32]] = []
        for block in alike:
            held.append(block.frames)
            if len(held) == FRAMES_GATHERED or len(block.frames) >= BLOCK_FRAMES:
                yield Block(np.concatenate(held), rate)
                held = []
        if held:
            yield Block(np.concatenate(held), rate)
