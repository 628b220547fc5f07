"""Clips as small MP3s inside the page, within a fixed budget. Every browser plays MP3."""

import base64
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soundfile

from eartune.audio.clip import Clip
from eartune.audio.decode import stream
from eartune.errors import DataError
from eartune.options import SAMPLING_RATE

BUDGET_BYTES = 4_000_000  # as written into the page: about 12 minutes
CLIP_SECONDS = 30
BYTES_PER_SECOND = 5_400  # 32 kbit/s in base64
_COMPRESSION = 0.85  # libsndfile's scale from 160 down to 8 kbit/s


@dataclass(frozen=True)
class Sound:
    source: str = ""  # a data URL
    remark: str = ""  # why some or all of the clip is missing


def embed(clips: Iterable[Clip | None]) -> Iterator[Sound]:
    """A sound for each clip. Those that come first get the budget."""
    room = BUDGET_BYTES
    for clip in clips:
        if clip is None:
            yield Sound()
        elif room < CLIP_SECONDS * BYTES_PER_SECOND:
            yield Sound(remark="audio left out to keep this page small")
        else:
            sound = _encode(clip)
            room -= len(sound.source)
            yield sound


def _encode(clip: Clip) -> Sound:
    if not soundfile.check_format("MP3"):
        return Sound(remark="no audio, because this machine's libsndfile cannot write MP3")
    blocks, heard, limit = [], 0, CLIP_SECONDS * SAMPLING_RATE
    try:
        for block in stream(clip):
            blocks.append(block)
            if (heard := heard + len(block)) > limit:
                break
    except DataError:
        return Sound(remark="audio could not be read")
    if not heard:
        return Sound(remark="audio is empty")
    encoded = io.BytesIO()
    soundfile.write(
        encoded,
        np.concatenate(blocks)[:limit].clip(-1, 1),
        SAMPLING_RATE,
        format="MP3",
        bitrate_mode="CONSTANT",
        compression_level=_COMPRESSION,
    )
    source = "data:audio/mpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
    return Sound(source, f"plays the first {CLIP_SECONDS} s" if heard > limit else "")
