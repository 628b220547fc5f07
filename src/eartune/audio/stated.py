"""What a clip's header says, without decoding it."""

from contextlib import closing
from typing import NamedTuple

from eartune.audio.clip import ArrayClip, BytesClip, Clip, FileClip
from eartune.audio.encoded import open_encoded
from eartune.audio.error import CodecError
from eartune.audio.headers import read_header
from eartune.audio.limits import MAX_SECONDS
from eartune.audio.sndfile import SndfileReader
from eartune.errors import DataError
from eartune.options import Seconds


class Stated(NamedTuple):
    seconds: Seconds | None = None
    channels: int | None = None


def stated(clip: Clip | None) -> Stated:
    if isinstance(clip, ArrayClip):
        return Stated(len(clip.samples) / clip.rate, 1 if clip.frames is None else clip.frames.shape[1])
    if not isinstance(clip, FileClip | BytesClip) or clip.start or clip.end:
        return Stated()
    try:
        with open_encoded(clip) as file:
            if read_header(file).suits_sndfile:
                with closing(SndfileReader(file)) as sound:
                    return Stated(sound.seconds if sound.seconds <= MAX_SECONDS else None, sound.channels)
            from eartune.audio.ffmpeg import FfmpegReader  # PyAV is slow to import

            with closing(FfmpegReader(file)) as media:
                return Stated(media.seconds or None, media.channels or None)
    except (DataError, CodecError, OSError):
        return Stated(0.0)  # it is reported in its turn
