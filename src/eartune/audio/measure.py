"""What the audit needs to know about a clip, from one pass over its samples."""

import hashlib
from typing import NamedTuple

import numpy as np

from eartune.audio.block import mix_down
from eartune.audio.channels import Likeness
from eartune.audio.clip import ArrayClip, BytesClip, Clip, FileClip, fetched
from eartune.audio.encoded import open_encoded
from eartune.audio.recorded import recorded_blocks
from eartune.options import SAMPLING_RATE, Seconds

FULL_SCALE = 0.99  # 8-bit audio reaches only 127/128

# A longer file is known by its size and by this many pieces, evenly spread.
PIECES = 16
PIECE_BYTES = 1 << 15


class Measure(NamedTuple):
    seconds: Seconds  # of the samples that `decode.load` gives
    rate: int
    channels: int
    peak: float  # of any one channel
    swing: float  # half the range of the mono mix, so that a constant offset is no sound
    clipped: float  # the share of samples at full scale
    digest: int  # 64 bits, of the mono samples: the same under any name, tag or lossless container
    source: int  # 64 bits, of the bytes: the same on any machine, which a lossy decoder's output is not
    channels_differ: bool = False  # clearly, as the sides of a call do


def measure(clip: Clip) -> Measure:
    clip = fetched(clip)
    samples, likeness = hashlib.sha256(), Likeness()
    seconds = peak = 0.0
    low, high = np.inf, -np.inf
    rate = channels = clipped = count = 0
    for block in recorded_blocks(clip):
        rate, channels = block.rate, block.frames.shape[1]
        mono, levels = mix_down(block.frames), np.abs(block.frames)
        samples.update(mono.data)
        likeness.add(block)
        seconds += block.seconds
        peak = max(peak, float(levels.max()))
        low, high = min(low, float(mono.min())), max(high, float(mono.max()))
        clipped += int(np.count_nonzero(levels >= FULL_SCALE))
        count += levels.size
    samples.update(str(rate).encode())
    digest = int.from_bytes(samples.digest()[:8])
    source = digest if isinstance(clip, ArrayClip) else _source_digest(clip)
    seconds = int(seconds * SAMPLING_RATE + 0.5 + 1e-6) / SAMPLING_RATE  # halves go up, as in the resampler
    swing = (high - low) / 2
    return Measure(seconds, rate, channels, peak, swing, clipped / count, digest, source, likeness.differ())


def _source_digest(clip: FileClip | BytesClip) -> int:
    with open_encoded(clip) as file:
        digest = hashlib.sha256(f"{file.size} {clip.start or 0:.6f} {clip.end or 0:.6f}".encode())
        if clip.channel is not None:
            digest.update(f" channel {clip.channel}".encode())
        for offset in range(0, file.size, max(PIECE_BYTES, file.size // PIECES)):
            digest.update(file.at(offset, PIECE_BYTES))
    return int.from_bytes(digest.digest()[:8])
