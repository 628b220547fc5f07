from fractions import Fraction

import av
import numpy as np
import pytest
from support.speech import babble

from eartune.audio.clip import FileClip
from eartune.audio.decode import load
from eartune.audio.measure import measure

RATE = 16_000
SAID = babble(3.2)
CODECS = {"mp4": "aac", "mkv": "aac", "ts": "aac", "webm": "libopus", "flv": "aac"}


def film(path, starts, seconds, clock_from=0):
    """SAID at each of `starts`, beside a picture that lasts `seconds`, if any."""
    with av.open(str(path), "w") as output:
        sound, packets = output.add_stream(CODECS[path.suffix[1:]], rate=RATE, layout="mono"), []
        if seconds:
            codec = {".webm": "libvpx", ".flv": "flv"}.get(path.suffix, "mpeg4")
            picture = output.add_stream(codec, rate=2, width=32, height=32)
            for number in range(2 * seconds):
                frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), number, np.uint8))
                frame.pts = 2 * clock_from + number
                packets += picture.encode(frame)
            packets += picture.encode(None)
        for start in starts:
            for first in range(0, len(SAID), 1024):
                frame = av.AudioFrame.from_ndarray(SAID[None, first : first + 1024], "flt", "mono")
                frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
                frame.pts = (clock_from + start) * RATE + first
                packets += sound.encode(frame)
        packets += sound.encode(None)
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return str(path)


def place_of(said, samples):
    """In seconds, by correlation."""
    size = len(samples) + len(said)
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(said, size).conj(), size).argmax() / RATE


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "webm", "flv"])
def test_sound_that_starts_late_and_has_a_gap_keeps_the_pictures_time(tmp_path, suffix):
    path = film(tmp_path / f"talk.{suffix}", [5, 21], 25, clock_from=100 * (suffix == "ts"))
    whole, word = load(FileClip(path)), SAID[RATE : 2 * RATE]
    assert measure(FileClip(path)).seconds == pytest.approx(24.2, abs=0.15)
    assert place_of(word, whole[: 15 * RATE]) == pytest.approx(6, abs=0.08)
    assert place_of(word, whole[15 * RATE :]) == pytest.approx(7, abs=0.08)
    for start, end, at in [(0.5, 8, 5.5), (5.5, 7.5, 0.5), (12, 23.5, 10), (21.2, 23.5, 0.8)]:
        stretch = load(FileClip(path, start, end))
        assert len(stretch) == round((end - start) * RATE)
        assert place_of(word, stretch) == pytest.approx(at, abs=0.08)
    assert not load(FileClip(path, 1, 3)).any() and not load(FileClip(path, 12, 14)).any()


def test_without_a_picture_a_gap_counts_and_a_late_start_does_not(tmp_path):
    path = film(tmp_path / "call.webm", [5, 12], 0)
    assert measure(FileClip(path)).seconds == pytest.approx(10.2, abs=0.1)


def test_broadcasts_joined_end_to_end_gain_no_silence(tmp_path):
    for name, clock_from in [("a.ts", 10), ("b.ts", 900)]:
        film(tmp_path / name, [0], 3, clock_from)
    (tmp_path / "both.ts").write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    assert measure(FileClip(str(tmp_path / "both.ts"))).seconds == pytest.approx(6.5, abs=0.2)
