"""Decoding with libsndfile: WAV, FLAC, Ogg and their kin. It opens a file fast and seeks to the sample."""

import os
from collections.abc import Iterator

import soundfile

from eartune.audio.block import BLOCK_FRAMES, Block
from eartune.audio.encoded import Encoded
from eartune.audio.error import CodecError
from eartune.options import Seconds

UNKNOWN_FRAMES = 1 << 62


class _ForwardFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile seeks after each read of a seekable file, which restarts a lossy decoder at every block.
        return False


class SndfileReader:
    def __init__(self, file: Encoded) -> None:
        file.seek(0)
        try:
            self._sound = _ForwardFile(_handle(file))
        except soundfile.LibsndfileError as error:
            raise CodecError(error.error_string) from error
        self.rate: int = self._sound.samplerate
        self.channels: int = self._sound.channels
        self.seconds: Seconds = self._sound.frames / self.rate
        if self._sound.frames >= UNKNOWN_FRAMES:
            self.close()
            raise CodecError("its length is not known")

    @property
    def may_fall_short(self) -> bool:
        """Whether to give less than `seconds` is no damage. Ogg counts pauses in which nothing was sent."""
        log = self._sound.extra_info.lower()
        return self._sound.format == "OGG" and "hole" not in log and "sync" not in log

    def close(self) -> None:
        self._sound.close()

    def blocks(self, start: Seconds, end: Seconds | None) -> Iterator[Block]:
        place = round(start * self.rate)
        last = self._sound.frames if end is None else min(round(end * self.rate), self._sound.frames)
        try:
            if 0 < place < last:
                self._sound.seek(place)
            while place < last:
                frames = self._sound.read(min(BLOCK_FRAMES, last - place), "float32", always_2d=True)
                if not len(frames):
                    return
                place += len(frames)
                yield Block(frames, self.rate)
        except soundfile.LibsndfileError as error:
            raise CodecError(error.error_string) from error


def _handle(file: Encoded) -> Encoded | str | bytes:
    """A path, which is read without the interpreter's lock, unless soundfile would trust its suffix."""
    if file.path is None or file.path.lower().endswith(".raw"):
        return file
    return file.path if os.name == "nt" else os.fsencode(file.path)
