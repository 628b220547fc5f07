import os
import pickle
import struct
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from support.recordings import ENCODED, write_audio
from support.speech import babble

from eartune.audio.clip import ArrayClip, BytesClip, FileClip
from eartune.audio.decode import load, stream
from eartune.audio.error import AudioError


def refusal_of(clip):
    with pytest.raises(AudioError) as refusal:
        load(clip)
    return refusal.value


def wave_header(rate, channels, size):
    form = struct.pack("<IHHIIHH", 16, 1, channels, rate, rate * channels, channels, 8)
    return b"RIFF" + struct.pack("<I", size + 36) + b"WAVEfmt " + form + b"data" + struct.pack("<I", size)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        *((name, None) for name in ("wav", "rf64", "w64", "aiff", "au", "sph", "flac", "ogg", "opus")),
        *((name, None) for name in ("mp3", "m4a", "webm", "mka")),
        ("m4a", {"movflags": "faststart"}),
    ],
)
def test_a_cut_off_file_is_refused(tmp_path, suffix, options, capfd):
    data = write_audio(tmp_path / f"a.{suffix}", babble(3, rate=48_000), 48_000, options=options).read_bytes()
    capfd.readouterr()
    for share in (0.3, 0.6, 0.9):
        assert refusal_of(BytesClip(data[: int(len(data) * share)])).kind == "cut_off_audio"
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("content", "kind", "words"),
    [
        (b"", "empty_audio", "0 bytes"),
        (wave_header(16_000, 1, 0), "empty_audio", "no audio"),
        (b"this is not audio\n" * 100, "undecodable_audio", "text"),
        (b"<!DOCTYPE html><title>404</title>", "undecodable_audio", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "undecodable_audio", "git lfs pull"),
        (np.random.default_rng(0).bytes(50_000), "undecodable_audio", "cannot be decoded"),
        (bytes(50_000), "undecodable_audio", "cannot be decoded"),
        (wave_header(1, 1, 1000) + bytes(1000), "audio_limit", "1 Hz"),
        (wave_header(2_000_000, 1, 1000) + bytes(1000), "audio_limit", "2,000,000 Hz"),
        (wave_header(16_000, 200, 1000) + bytes(1000), "audio_limit", "200 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_usable_audio_is_named(tmp_path, content, kind, words, capfd):
    (tmp_path / "a.wav").write_bytes(content)
    error = refusal_of(FileClip(str(tmp_path / "a.wav")))
    assert (error.kind, words in str(error), "a.wav" in str(error)) == (kind, True, True)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", ["flac", "ogg", "opus", "mp3", "m4a"])
def test_a_hole_in_the_middle_is_refused(tmp_path, suffix):
    data = bytearray(write_audio(tmp_path / f"a.{suffix}", babble(10)).read_bytes())
    fifth = len(data) // 5
    data[2 * fifth : 3 * fifth] = bytes(fifth)
    assert refusal_of(BytesClip(bytes(data))).kind in ("cut_off_audio", "undecodable_audio")


def test_a_recording_past_the_duration_limit_is_refused_from_its_header(tmp_path):
    size = 49 * 3600 * 1000
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(wave_header(1000, 1, size))
        file.truncate(44 + size)  # sparse
    clip = FileClip(str(tmp_path / "a.wav"))
    assert "6 hours" in str(refusal_of(clip))
    with pytest.raises(AudioError, match="48 hours"):
        next(stream(clip))
    assert len(load(FileClip(clip.path, 170_000, 170_001))) == 16_000


def test_only_regular_files_are_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    for path in (tmp_path / "gone.wav", tmp_path, tmp_path / "pipe.wav", "a\0b"):
        assert refusal_of(FileClip(str(path))).kind == "missing_audio"


def test_a_missing_file_outside_a_manifest_gets_no_advice_about_manifests(tmp_path):
    assert refusal_of(FileClip(str(tmp_path / "gone.wav"))).fix == "Correct the path."


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_samples_that_are_not_finite_are_located(tmp_path, value):
    samples = babble(6)
    samples[80_000] = value
    soundfile.write(tmp_path / "a.wav", samples, 16_000, subtype="FLOAT")
    for clip in (FileClip(str(tmp_path / "a.wav")), ArrayClip(samples, 16_000)):
        error = refusal_of(clip)
        assert (error.kind, "5.00 s" in str(error)) == ("non_finite_audio", True)


@pytest.mark.parametrize("name", ["list.wav", "list.m3u8", "list.ffconcat"])
@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1,\n{folder}/real.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_never_followed(tmp_path, name, playlist, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(load(FileClip(str(write_audio(tmp_path / "real.ts", babble(1))))))
    (tmp_path / name).write_text(playlist.format(folder=tmp_path))
    assert "playlist" in str(refusal_of(FileClip(str(tmp_path / name))))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "aiff", "sph", "caf", *ENCODED])
def test_damage_gives_audio_or_an_audio_error_and_no_chatter(tmp_path, suffix, capfd):
    data = write_audio(tmp_path / f"a.{suffix}", babble(0.3, rate=48_000), 48_000).read_bytes()
    rng = np.random.default_rng(0)
    capfd.readouterr()
    for _ in range(25):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(0, rng.choice([64, 512, len(data)]), 4)] = rng.choice([0, 127, 255], 4)
        with suppress(AudioError):
            assert np.isfinite(load(BytesClip(damaged.tobytes()))).all()
    assert capfd.readouterr() == ("", "")


def test_the_error_survives_a_data_loader_process():
    error = refusal_of(BytesClip(b""))
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.kind, str(copy)) == (error.kind, str(error))
