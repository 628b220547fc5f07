import numpy as np
import pytest
from support.recordings import write_audio
from support.speech import babble

from eartune.audio import encoded, ffmpeg
from eartune.audio.clip import BytesClip, FileClip
from eartune.audio.decode import load
from eartune.audio.error import AudioError

RATE = 48_000
# suffix -> how many samples a segment may be off by; these containers keep time in milliseconds
SLIP = {
    "wav": 0,
    "flac": 0,
    "ogg": 0,
    "opus": 0,
    "mp3": 0,
    "m4a": 0,
    "aac": 0,
    "ts": 0,
    "webm": 24,
    "mka": 24,
}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder, sound = tmp_path_factory.mktemp("long"), babble(12, rate=RATE)
    return {suffix: write_audio(folder / f"talk.{suffix}", sound, RATE) for suffix in SLIP}


def mismatch(segment, whole, start, slip):
    """The least relative error of `segment` against `whole` at `start`, give or take `slip` samples."""
    inner, at = segment[200:-200], round(start * 16_000) + 200
    errors = (inner - whole[at + shift :][: len(inner)] for shift in range(-slip, slip + 1))
    return min(map(np.linalg.norm, errors)) / np.linalg.norm(inner)


@pytest.mark.parametrize("suffix", SLIP)
def test_a_segment_is_that_part_of_the_whole(recordings, suffix):
    path = str(recordings[suffix])
    whole = load(FileClip(path))
    for start, end in [(0, 1), (0.25, 0.75), (1.5, 3), (7.125, 8), (11.5, 11.875)]:
        segment = load(FileClip(path, start, end))
        assert len(segment) == round((end - start) * 16_000)
        assert mismatch(segment, whole, start, SLIP[suffix]) < 0.15
    assert mismatch(load(FileClip(path, 7.2, 8)), whole, 7.125, SLIP[suffix]) > 0.5
    assert len(load(FileClip(path, 10, None))) == pytest.approx(len(whole) - 160_000, abs=SLIP[suffix] + 1)


@pytest.mark.parametrize("suffix", ["wav", "flac", "m4a"])
def test_a_segment_is_reached_without_reading_the_file(tmp_path, suffix, monkeypatch):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 60 * 16_000).astype(np.float32)
    data = write_audio(tmp_path / f"a.{suffix}", noise).read_bytes()
    counts, read = [], encoded.Encoded.read
    monkeypatch.setattr(encoded.Encoded, "read", lambda file, n: counts.append(n) or read(file, n))
    load(BytesClip(data, start=50, end=51))
    of_segment = sum(counts)
    load(BytesClip(data))
    assert of_segment < len(data) / 2 < sum(counts) - of_segment


@pytest.mark.parametrize("suffix", ["mp3", "aac"])
def test_a_file_without_an_index_is_read_through_once_for_all_its_segments(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(ffmpeg, "WORTH_AN_INDEX", 5)
    path = write_audio(tmp_path / f"a.{suffix}", babble(60), codec_options={"b": "96k"})
    whole = load(FileClip(str(path)))
    load(FileClip(str(path), 6, 7))
    sizes, read = [], encoded.Encoded.read
    monkeypatch.setattr(
        encoded.Encoded, "read", lambda file, n: sizes.append(len(data := read(file, n))) or data
    )
    for start in (8.25, 33.125, 58.5):
        sizes.clear()
        assert mismatch(load(FileClip(str(path), start, start + 1)), whole, start, 0) < 0.15
        assert sum(sizes) < path.stat().st_size / 2
    assert mismatch(load(FileClip(str(path), 33.127, 34)), whole, 33.125, 0) > 0.5


@pytest.mark.parametrize("suffix", ["wav", "mp3", "webm"])
def test_a_segment_may_end_a_little_late_but_not_lie_outside(recordings, suffix):
    path = str(recordings[suffix])
    assert len(load(FileClip(path, 11, 12.2))) == pytest.approx(16_000, abs=200)
    for start, end in [(11, 14), (13, 14), (13, None), (11_000, 12_000), (3, 2), (-1, 1), (float("nan"), 1)]:
        with pytest.raises(AudioError) as refusal:
            load(FileClip(path, start, end))
        assert refusal.value.kind == "bad_segment"


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_of_a_cut_off_file_only_the_lost_segments_are_refused(recordings, suffix):
    data = recordings[suffix].read_bytes()
    half = data[: len(data) // 2]
    assert len(load(BytesClip(half, start=1, end=2))) == 16_000
    for start, end in [(5, 9), (9, 10)]:
        with pytest.raises(AudioError) as refusal:
            load(BytesClip(half, start=start, end=end))
        assert refusal.value.kind == "cut_off_audio"
