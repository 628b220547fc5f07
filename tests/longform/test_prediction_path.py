import os
import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from support.ctc import save_ctc
from support.longform import RATE, SOUNDS, Listener, example, noise, silence, talk

import eartune
from eartune.audio.clip import FileClip
from eartune.data.example import Example
from eartune.errors import DataError, RunError
from eartune.inference import predict as path
from eartune.inference.batches import Batcher
from eartune.inference.predict import decode_recordings, predict
from eartune.longform.cutting import cut
from eartune.longform.joining import join_texts
from eartune.longform.runs import runs_of
from eartune.models.devices import KERNEL_CACHES, KERNELS_KEPT
from eartune.options import DecodeOptions
from eartune.prediction import Prediction

PLAIN = DecodeOptions()


def heard(listener, *recordings, options=PLAIN):
    return [each.text.split() for each in predict(listener, [example(one) for one in recordings], options)]


@pytest.mark.parametrize("max_seconds", [8, 30])
def test_a_long_row_loses_and_doubles_no_word(max_seconds):
    samples, words = talk(100)
    listener = Listener(max_seconds=max_seconds)
    assert heard(listener, samples) == [words]
    assert max(max(batch) for batch in listener.batches) <= max_seconds
    by_the_clock = np.split(samples, range(max_seconds * RATE, len(samples), max_seconds * RATE))
    assert [word for piece in heard(listener, *by_the_clock) for word in piece] != words


class Absent(Listener):
    """In over 12 s, it passes over the words from 4 s to 9 s."""

    def _hear(self, samples, options):
        words = super()._hear(samples, replace(options, words=True)).words
        if len(samples) <= 12 * RATE:
            return Prediction(" ".join(word.word for word in words), words)
        before, after = [word for word in words if word.end < 4], [word for word in words if word.start > 9]
        kept = (*before, *after)
        return Prediction(
            " ".join(word.word for word in kept), kept, gaps=((before[-1].end, after[0].start),)
        )


@pytest.mark.parametrize(("seconds", "is_whole"), [(18, True), (13, False)])
def test_speech_that_a_model_passed_over_is_heard_again_in_a_long_passage(seconds, is_whole):
    numbers = range(int(seconds / 1.25))
    samples = np.concatenate([part for at in numbers for part in (SOUNDS[at % 12], silence(0.7))])
    assert (heard(Absent(), samples) == [[f"w{at % 12}" for at in numbers]]) == is_whole


def test_a_gap_without_speech_is_not_heard_again():
    listener, (first, _), (second, _) = Absent(), talk(2.5), talk(9, seed=1)
    heard(listener, np.concatenate([first, silence(7), second]))
    assert len(listener.batches) == 1


class Deafened(Listener):
    """It misses words that are 15 dB below the loudest."""

    def _hear(self, samples, options):
        audible = samples.copy()
        for start, end in runs_of(samples != 0):
            audible[start:end] *= samples[start:end].std() > samples[samples != 0].max() / 40
        return super()._hear(audible, options)


def spoken(numbers, gain=1.0):
    return np.concatenate([part for at in numbers for part in (SOUNDS[at] * np.float32(gain), silence(0.3))])


@pytest.mark.parametrize("gains", [(1, 0.1), (1, 0.02), (0.02, 1), (1, 0.03, 1)])
def test_speech_far_quieter_than_the_rest_is_heard_again(gains):
    turns = [spoken(range(4 * at, 4 * at + 4), gain) for at, gain in enumerate(gains)]
    samples, words = np.concatenate(turns), [f"w{at}" for at in range(4 * len(gains))]
    assert len(Deafened()._hear(samples, PLAIN).words) <= len(words) - 3
    [prediction] = predict(Deafened(), [example(samples)], DecodeOptions(words=True))
    assert prediction.text.split() == words
    assert prediction.words[4].start == pytest.approx(len(turns[0]) / RATE, abs=0.1)


def test_what_was_heard_the_first_time_and_quiet_noise_cost_little():
    listener = Listener()
    heard(listener, np.concatenate([spoken(range(4)), spoken(range(4, 8), 0.02)]))
    assert [len(batch) for batch in listener.batches] == [1, 1]  # the whole, and only its quiet part
    listener = Listener()
    heard(listener, np.concatenate([spoken(range(4)), noise(4, level=0.002)]))
    assert len(listener.batches) == 1


@pytest.mark.parametrize("excess", [-1, 0, 1, 512])
def test_a_sample_either_side_of_the_window(excess):
    samples, words = talk(27)
    rest = 30 * RATE + excess - len(samples) - len(SOUNDS[0])
    recording = np.concatenate([samples, np.zeros(rest, np.float32), SOUNDS[0]])
    listener = Listener()
    assert heard(listener, recording) == [[*words, "w0"]]
    assert len(listener.batches[0]) == (2 if excess > 0 else 1)


def test_cuts_do_not_depend_on_the_blocks_of_the_stream():
    samples, _ = talk(50)
    places = [[piece.start for piece in cut(np.array_split(samples, count), 10)] for count in (1, 7, 333)]
    assert places[0] == places[1] == places[2]
    assert places[0] != [piece.start for piece in cut([samples], 12)]


def test_long_pauses_are_not_heard_and_keep_their_time():
    first, second = talk(5, seed=1), talk(5, seed=2)
    listener = Listener()
    recording = np.concatenate([silence(20), first[0], silence(40), second[0], silence(20)])
    [prediction] = predict(listener, [example(recording)], DecodeOptions(words=True))
    assert prediction.text.split() == first[1] + second[1]
    assert sum(listener.batches[0]) < 16
    assert prediction.words[len(first[1])].start == pytest.approx(60 + len(first[0]) / RATE, abs=0.15)


def test_rows_come_back_in_order_whatever_the_batch(monkeypatch):
    monkeypatch.setattr(path, "POOL_SECONDS", 10)
    rows = [talk(seconds, seed) for seed, seconds in enumerate([2, 35, 1, 7, 3, 12, 1])]
    rows.insert(3, (noise(2), []))
    for size in (None, 1, 3):
        listener = Listener()
        options = DecodeOptions(batch_size=size)
        assert heard(listener, *(samples for samples, _ in rows), options=options) == [
            words for _, words in rows
        ]
        assert max(map(len, listener.batches)) <= (size or 48)


def test_audio_too_short_for_a_frame_gives_no_text():
    assert heard(Listener(min_seconds=0.55), SOUNDS[0], SOUNDS[9]) == [[], ["w9"]]


def test_running_out_of_memory_halves_the_batch():
    listener = Listener(most_rows=3)
    assert heard(listener, *SOUNDS) == [[f"w{number}"] for number in range(12)]
    assert [len(batch) for batch in listener.batches] == [3] * 4
    with pytest.raises(RunError, match="Memory ran out"):
        heard(Listener(most_rows=0), SOUNDS[0])


def test_a_piece_that_loops_is_heard_again_in_shorter_ones():
    samples, words = talk(60)
    assert heard(Listener(loops_after=21), samples) == [words]
    assert predict(Listener(loops_after=1), [example(samples)], PLAIN)[0].stopped == "loop"


def test_an_unreadable_row_is_named_and_leaves_no_thread(tmp_path):
    rows = [example(SOUNDS[0]), Example(audio=FileClip(str(tmp_path / "gone.wav")), file="test.csv", line=7)]
    with pytest.raises(DataError, match=r"test\.csv:7 .*gone\.wav"):
        predict(Listener(), rows, PLAIN)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("eartune")]


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(path, "POOL_SECONDS", 20)
    samples, peaks = talk(60)[0], []
    for minutes in (2, 10):
        soundfile.write(tmp_path / "long.wav", np.tile(samples, minutes), RATE, "FLOAT")
        tracemalloc.start()
        list(
            decode_recordings(
                Listener(), [Example(audio=FileClip(str(tmp_path / "long.wav")))], DecodeOptions(batch_size=1)
            )
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 8 * samples.nbytes / 4


def test_rows_of_known_length_wait_a_batch_at_a_time():
    def pools(seconds):
        rows = [replace(example(SOUNDS[0]), seconds=seconds)] * 9
        batcher = Batcher(Listener(), DecodeOptions(batch_size=4))
        return [len(pool.pieces) for pool in path._pools(rows, batcher.predictor.traits, batcher)]

    assert pools(len(SOUNDS[0]) / RATE) == [4, 4, 1]
    assert pools(None) == [9]


def test_loading_limits_the_kernel_caches_unless_the_user_has(tiny, monkeypatch):
    monkeypatch.delenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", raising=False)
    monkeypatch.setenv("LRU_CACHE_CAPACITY", "500")
    eartune.load(tiny(save_ctc))
    assert [os.environ[name] for name in KERNEL_CACHES] == [str(KERNELS_KEPT), "500"]


def test_unspaced_scripts_are_joined_without_spaces():
    assert join_texts(["你好。", " 再见", "", "good", "bye"]) == "你好。再见 good bye"
