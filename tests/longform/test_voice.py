import sys

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from support.longform import RATE, noise, sentence, silence
from support.speech import babble

from eartune.audio.clip import FileClip
from eartune.audio.decode import load
from eartune.longform import silero
from eartune.longform.cutting import cut
from eartune.longform.tones import tone_windows
from eartune.longform.voice import holds_speech

SPEECH = sentence(0)
TIME = np.arange(5 * RATE) / RATE
NO_SPEECH = {
    "silence": silence(5),
    "offset": silence(5) + 0.1,
    "white": noise(5),
    "faint pink": noise(5, 0.5, level=1e-4),
    "loud brown": noise(5, 1, level=0.2),
    "tone": 0.2 * np.sin(2 * np.pi * 440 * TIME),
    "hum": sum(0.05 * np.sin(2 * np.pi * 60 * k * TIME) / k for k in range(1, 12)) + noise(5, level=0.003),
    "pulsing noise": noise(5) * np.sin(4 * np.pi * TIME) ** 2,
}


def whispered(samples):
    """The speech's spectral envelope on noise, without its low end."""
    frames = {"n_fft": 256, "hop_length": 64, "window": torch.hann_window(256)}
    voiced, breath = (
        torch.stft(torch.from_numpy(each), **frames, return_complex=True)
        for each in (samples, noise(len(samples) / RATE))
    )
    envelope = torch.nn.functional.avg_pool1d(voiced.abs().T, 7, 1, 3).T
    return torch.istft(
        envelope * breath * (torch.arange(129) / 16).clamp(max=1)[:, None] ** 2, **frames
    ).numpy()


@pytest.mark.filterwarnings("ignore:.*torch.jit.*")
def test_batched_windows_equal_sileros_own_model():
    samples = SPEECH[: 60 * 512]
    own = torch.jit.load(silero.package_folder() / "data" / "silero_vad.jit")
    with torch.no_grad(), torch.jit.optimized_execution(False):
        expected = [own(torch.from_numpy(window), RATE).item() for window in samples.reshape(-1, 512)]
    windows = sliding_window_view(np.pad(samples, (64, 0)), 576)[::512].copy()
    ours = silero.Silero()
    assert np.concatenate([ours(windows[:25]), ours(windows[25:])]) == pytest.approx(expected, abs=1e-4)
    assert silero.Silero()(windows[25:]) != pytest.approx(expected[25:], abs=1e-4)


def test_the_detector_leaves_the_process_alone():
    silero._network.cache_clear()
    state = torch.get_rng_state()
    list(cut([babble(3)], 2))
    assert torch.equal(torch.get_rng_state(), state)
    assert "silero_vad" not in sys.modules  # importing it sets torch to one thread


@pytest.mark.parametrize("name", NO_SPEECH)
def test_silence_and_noise_hold_no_speech(name):
    samples = NO_SPEECH[name].astype(np.float32)
    assert not holds_speech(samples)
    assert list(cut([np.tile(samples, 7)], 30)) == []


@pytest.mark.parametrize(
    "change", [lambda x: x / 1000, whispered, lambda x: x + noise(len(x) / RATE, 0.5, x.std())]
)
def test_quiet_whispered_and_noisy_speech_is_kept(change):
    changed = change(SPEECH)
    assert holds_speech(changed)
    assert holds_speech(changed[RATE // 2 :][: round(0.3 * RATE)])
    # Far from a loud passage, in a long recording.
    start = len(SPEECH) / RATE + 30
    _, piece = cut([SPEECH, silence(30), changed, silence(10)], 30)
    assert piece.start <= start + 0.1
    assert piece.start + piece.seconds >= start + len(changed) / RATE - 0.2


def tones(pitches, on, off):
    return 0.15 * sum(np.sin(2 * np.pi * pitch * TIME) for pitch in pitches) * (TIME % (on + off) < on)


def keypad():
    keys = [(697, 1209), (941, 1336), (770, 1477), (852, 1336)] * 5
    return np.concatenate([tones(key, 0.1, 0.1)[: RATE // 5] for key in keys])


SIGNALS = {
    "ringing": tones([440, 480], 2, 4),
    "double ring": tones([400, 425, 450], 0.4, 0.6),
    "busy": tones([480, 620], 0.5, 0.5),
    "keypad": keypad(),
    "beep": tones([1000], 0.3, 9)[: RATE // 2],
}


@pytest.mark.parametrize("name", SIGNALS)
def test_a_telephones_tones_hold_no_speech(name):
    samples = (SIGNALS[name] + noise(5, level=3e-4)[: len(SIGNALS[name])]).astype(np.float32)
    assert not holds_speech(samples)
    assert list(cut([np.tile(samples, 4)], 30)) == []


@pytest.mark.parametrize("start", [0.5, 2.0])
def test_quieter_speech_under_or_after_a_tone_is_kept(start):
    samples, word = tones([440, 480], 2, 4).astype(np.float32), SPEECH[RATE // 2 :][: 2 * RATE]
    samples[round(start * RATE) :][: len(word)] += 0.03 * word / word.std()
    assert holds_speech(samples)
    [piece] = cut([samples], 30)
    assert piece.start <= start and piece.start + piece.seconds >= start + 1.8


def test_a_sung_note_is_no_tone():
    phase = 2 * np.pi * 440 * TIME
    note = (np.sin(phase) + 0.2 * np.sin(2 * phase)) * (TIME % 1 < 0.7)
    assert not tone_windows(note).any()
    assert tone_windows(np.sin(phase) * (TIME % 1 < 0.7)).any()


@pytest.mark.real
def test_no_spoken_digit_is_dropped(corpora):
    paths = sorted((corpora / "digits").rglob("*.wav"))
    assert len(paths) == 290
    assert [path.name for path in paths if not holds_speech(load(FileClip(str(path))))] == []
