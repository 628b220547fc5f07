import numpy as np
import pytest
import soundfile
from support.longform import RATE, noise, sentence
from support.recordings import corpus_of
from support.speech import babble

from eartune.audio.channels import channel_choice, channels_differ, chosen_channels, count_channels
from eartune.audio.clip import BytesClip, DeferredClip, FileClip, describe, on_channel
from eartune.audio.decode import load, stream
from eartune.audio.error import AudioError
from eartune.audio.measure import measure
from eartune.audio.shapes import to_clip
from eartune.data.audit.measuring import measure_all
from eartune.data.stream.spool import Spool
from eartune.errors import OptionError

LEFT, RIGHT = babble(5, 1), babble(5, 2)


def saved(folder, *channels, name="call.wav"):
    soundfile.write(folder / name, np.stack(channels, 1), RATE, "FLOAT" if name.endswith("wav") else None)
    return FileClip(str(folder / name))


def each_kind(folder):
    file = saved(folder, LEFT, RIGHT)
    array = to_clip(np.stack([LEFT, RIGHT]), RATE)
    held = BytesClip((folder / "call.wav").read_bytes())
    return [file, held, array, DeferredClip(lambda: held, "row 1"), DeferredClip(lambda: array, "row 2")]


def test_every_kind_of_clip_gives_the_channel_that_it_names(tmp_path):
    for clip in each_kind(tmp_path):
        assert np.allclose(load(clip), (LEFT + RIGHT) / 2)
        left, right = chosen_channels(clip, "each")
        assert np.array_equal(load(left), LEFT)
        assert np.array_equal(np.concatenate(list(stream(right))), RIGHT)
        assert (count_channels(clip), count_channels(right)) == (2, 1)
        assert chosen_channels(right, "each") == chosen_channels(right, 0) == [right]
        assert "channel 1" in describe(right)
        with pytest.raises(AudioError, match="has 2 channels, and so no channel 2"):
            load(on_channel(clip, 2))


def test_a_stretch_of_one_channel_of_a_lossy_file(tmp_path):
    path = saved(tmp_path, LEFT, RIGHT, name="call.mp3").path
    heard = load(FileClip(path, 2.0, 4.0, channel=1))
    assert np.corrcoef(heard, RIGHT[2 * RATE : 4 * RATE])[0, 1] > 0.95
    assert np.corrcoef(heard, LEFT[2 * RATE : 4 * RATE])[0, 1] < 0.3


def test_the_cache_and_the_fingerprint_tell_channels_apart(tmp_path):
    call = saved(tmp_path, LEFT, RIGHT)
    clips = [call, on_channel(call, 0), on_channel(call, 1)]
    fresh = [next(measure_all([clip])) for clip in clips]
    assert list(measure_all(clips)) == fresh == list(map(measure, clips))
    assert len({each.source for each in fresh}) == len({each.digest for each in fresh}) == 3
    assert fresh[2].digest == measure(saved(tmp_path, RIGHT, name="right.wav")).digest


def test_a_spool_keeps_the_channel(tmp_path):
    chunk = corpus_of([on_channel(clip, 1) for clip in each_kind(tmp_path)])
    spool = Spool(tmp_path / "spool")
    spool.write(0, chunk)
    for row in spool.read(0, chunk).examples:
        assert row.audio.channel == 1
        assert np.array_equal(load(row.audio), RIGHT)


def test_which_channels_clearly_differ(tmp_path):
    one, two = sentence(0), sentence(1)
    first, second = np.r_[one, 0 * two], np.r_[0 * one, two]
    both, hiss = first + second, noise(len(first) / RATE, level=1e-4)
    room = np.random.default_rng(0).normal(size=1600) * np.exp(-np.arange(1600) / 300) / 12
    differing = [(first, second), (first + 0.2 * second, second + 0.2 * first), (first, 0.05 * second)]
    alike = [
        (both, both),
        (both, -0.5 * both + hiss),
        (both, np.roll(both, 40)),
        (both, np.convolve(both, room)[: len(both)]),
        (both, hiss),
        (0 * both, 0 * both),
        (both,),
    ]
    for channels, expected in [(each, True) for each in differing] + [(each, False) for each in alike]:
        clip = saved(tmp_path, *channels)
        assert channels_differ(clip) == measure(clip).channels_differ == expected


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.6), (0.6, -1), (1, 1, -1, -1), (1, -1, 0, 0, 0, 0)])
def test_inverted_channels_give_the_speech(tmp_path, gains):
    channels = [gain * LEFT + noise(5, level=0.002, seed=seed) for seed, gain in enumerate(gains)]
    for clip in (saved(tmp_path, *channels), to_clip(np.stack(channels, 1), RATE)):
        heard = load(clip)
        assert np.corrcoef(heard, LEFT)[0, 1] > 0.99
        assert heard.std() > 0.3 * LEFT.std()


def test_speech_in_phase_survives_louder_music_that_is_not(tmp_path):
    heard = load(saved(tmp_path, LEFT + 3 * RIGHT, LEFT - 3 * RIGHT))
    assert np.allclose(heard, LEFT / 2 + 3 * RIGHT, atol=1e-6)


def test_the_names_of_channels():
    given = [None, 0, "1", "Left", "B", " EACH", np.int64(3), 1.0]
    assert list(map(channel_choice, given)) == [None, 0, 1, 0, 1, "each", 3, 1]
    for wrong in (-1, 64, "both", True, 0.5, ""):
        with pytest.raises(OptionError, match="--channel is"):
            channel_choice(wrong)
