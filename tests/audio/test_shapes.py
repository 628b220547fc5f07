import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import write_audio
from support.speech import babble

from eartune.audio.clip import FileClip
from eartune.audio.decode import load
from eartune.audio.error import AudioError
from eartune.audio.shapes import to_clip

SHAPES = {
    "(N,)": lambda x: x,
    "(1,N)": lambda x: x[None],
    "(N,1)": lambda x: x[:, None],
    "(N,2)": lambda x: np.stack([x, x], 1),
    "(2,N)": lambda x: np.stack([x, x]),
    "(1,1,N)": lambda x: x[None, None],
    "(1,2,N)": lambda x: np.stack([x, x])[None],
    "(N,6)": lambda x: np.stack([x] * 6, 1),
}
TYPES = {
    "float32": lambda pcm: (pcm / 32768).astype(np.float32),
    "float64": lambda pcm: pcm / 32768,
    "int16": lambda pcm: pcm.astype(np.int16),
    "big-endian int16": lambda pcm: pcm.astype(">i2"),
    "uint16": lambda pcm: (pcm + 32768).astype(np.uint16),
    "int32": lambda pcm: (pcm << 16).astype(np.int32),
    "16 bits in int64": lambda pcm: pcm,
    "16 bits in floats": lambda pcm: pcm.astype(np.float32),
}
HOLDERS = {
    "array": lambda x, rate: to_clip(x, rate),
    "column-major": lambda x, rate: to_clip(np.asfortranarray(x), rate),
    "pair": lambda x, rate: to_clip((x, rate)),
    "pair with the rate first": lambda x, rate: to_clip((rate, x)),
    "dict": lambda x, rate: to_clip({"array": x, "sampling_rate": rate, "path": "unused.wav"}),
    "list": lambda x, rate: to_clip(x.tolist(), float(rate)),
}


@given(
    length=st.integers(9, 3000),
    seed=st.integers(0, 1000),
    rate=st.sampled_from([8_000, 16_000, 44_100, 48_000]),
    holder=st.sampled_from(list(HOLDERS)),
)
def test_every_shape_and_type_is_the_same_clip(length, seed, rate, holder):
    pcm = np.random.default_rng(seed).integers(-32768, 32768, length)
    for shape in SHAPES.values():
        for name, convert in TYPES.items():
            if (holder, name) != ("list", "uint16"):  # a list forgets that it was unsigned
                clip = HOLDERS[holder](shape(convert(pcm)), rate)
                assert (clip.rate, clip.samples.dtype, clip.samples.shape) == (rate, np.float32, (length,))
                assert np.allclose(clip.samples, pcm / 32768, atol=1e-6)
    assert not np.allclose(clip.samples, pcm[::-1] / 32768, atol=1e-6)
    assert len(load(clip)) == pytest.approx(length * 16_000 / rate, abs=0.5)


@given(rows=st.integers(3, 64), length=st.integers(65, 2000))
def test_what_could_be_a_batch_is_refused_with_its_shape(rows, length):
    for shape in [(rows, length), (rows, 1, length), (2, 1, length), (2, 2, length), (length, 80)]:
        with pytest.raises(AudioError, match=re.escape(str(shape))):
            to_clip(np.zeros(shape, np.float32), 16_000)


def test_tensors():
    import torch

    left, right = babble(0.1, 1), babble(0.1, 2)
    stereo = torch.tensor(np.stack([left, right]), requires_grad=True)
    for tensor in (stereo, stereo.T, stereo.double(), stereo.bfloat16(), (stereo * 32767).short()):
        assert np.allclose(to_clip(tensor, 16_000).samples, (left + right) / 2, atol=2e-3)
    assert to_clip((stereo, torch.tensor(8000))).rate == 8000


def test_normalised_input_values_keep_their_scale_and_the_users_array_is_untouched():
    values = babble(0.2) * 40
    kept = values.copy()
    loaded = load(to_clip(values, 16_000))
    assert np.array_equal(loaded, kept)
    loaded[:] = 0
    assert np.array_equal(values, kept)


def test_encoded_audio_in_any_wrapping(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_audio(tmp_path / "a.flac", babble(0.5))
    data = path.read_bytes()
    assert to_clip("a.flac") == FileClip(str(path))
    for value in (
        path,
        data,
        io.BytesIO(data),
        {"bytes": data, "path": "x"},
        {"bytes": None, "path": "a.flac"},
    ):
        assert np.array_equal(load(to_clip(value)), load(FileClip(str(path))))


@pytest.mark.parametrize(
    ("value", "rate", "words"),
    [
        (np.zeros(100), None, "sampling_rate"),
        (np.zeros(100), 16, "16 Hz"),
        (np.zeros(100), "16k", "'16k'"),
        (np.zeros(100), float("nan"), "nan"),
        ((np.zeros(100), 8_000), 16_000, "8000 Hz"),
        ([np.zeros(100), np.zeros(200)], 16_000, "several clips"),
        (np.zeros(100, complex), 16_000, "complex"),
        (["a", "b", "c"], 16_000, "cannot be given"),
        ([0.1, None, 0.2], 16_000, "cannot be given"),
        (None, 16_000, "NoneType"),
        ({"text": "a"}, None, "holds no audio"),
        ("https://example.invalid/a.wav", None, "never fetched"),
    ],
)
def test_what_is_no_clip_is_refused(value, rate, words):
    with pytest.raises(AudioError, match=words):
        to_clip(value, rate)
