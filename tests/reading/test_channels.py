import json
from itertools import count, islice

import numpy as np
import pytest
import soundfile
from support.reading import faults, load, wav_bytes, write
from support.speech import babble

import eartune
from eartune.audio.decode import load as decode
from eartune.hf.examples import RowReader
from eartune.jobs.train.training_data import validation_manifest
from eartune.options import DataOptions
from eartune.options.config import parse_config, stored_options

RATE = 16_000
SIDES = np.zeros((2 * RATE, 2), np.float32)
SIDES[:RATE, 0], SIDES[RATE:, 1] = babble(1, 1), babble(1, 2)


@pytest.fixture
def call(tmp_path):
    soundfile.write(tmp_path / "call.wav", SIDES, RATE, subtype="FLOAT")
    write(tmp_path / "mono.wav", wav_bytes(2))
    return tmp_path


def channels(corpus):
    return [example.audio.channel for example in corpus.examples]


def test_a_column_names_each_rows_channel_and_the_option_the_others(call):
    cells = ["0", "B", "left", "", "third"]
    path = write(call / "m.csv", "audio,channel,text\n" + "".join(f"call.wav,{cell},hi\n" for cell in cells))
    corpus = load(path)
    assert (channels(corpus), faults(corpus)) == ([0, 1, 0, None], [("bad_channel", 6)])
    assert np.array_equal(decode(corpus.examples[1].audio), SIDES[:, 1])
    assert channels(load(path, channel="right")) == [0, 1, 0, 1]
    each = load(path, channel="each")
    assert (channels(each), faults(each)[-1]) == ([0, 1, 0, 0, 1], ("shared_transcript", 5))


def test_arrays_are_cut_on_their_channel_in_lists_and_through_a_spool(tmp_path, monkeypatch):
    row = {"audio": SIDES, "sampling_rate": RATE, "start": 0.5, "end": 1.5, "text": "hi"}
    monkeypatch.setattr("eartune.data.stream.BUFFER_ROWS", 2)
    streamed = next(islice(load((row for _ in count()), channel=1).stream.chunks(tmp_path), 1, None))
    for corpus in (load([row | {"channel": 1}]), load([row], channel=1), streamed):
        assert np.array_equal(decode(corpus.examples[0].audio), SIDES[RATE // 2 : -RATE // 2, 1])


def test_kaldi_counts_from_0_in_segments_and_its_decoders_from_1(call):
    commands = {
        "plain": "call.wav",
        "left": "sph2pipe -f wav -p -c 1 call.wav |",
        "right": "sox call.wav -t wav - remix 2 |",
        "panned": 'ffmpeg -i call.wav -af "pan=mono|c0=c1" -f wav - |',
        "only": "sph2pipe -f wav -p -c 1 mono.wav |",
    }
    write(call / "wav.scp", "".join(f"{name} {command}\n" for name, command in commands.items()))
    write(call / "segments", "".join(f"{name} {name} 0 1{' 1' * (name == 'plain')}\n" for name in commands))
    write(call / "text", "".join(f"{name} hi\n" for name in commands))
    assert channels(load(call)) == [1, 0, 1, 1, None]


@pytest.mark.parametrize("sides", ["AB", "12", "01"])
def test_stm_names_the_side_of_a_call(call, sides):
    lines = [f"{name} {side} s 0.0 1.0 hi\n" for name in ("call", "mono") for side in sides]
    assert channels(load(write(call / "ref.stm", "".join(lines)))) == [0, 1, None, None]


def test_check_shows_the_channel_and_points_out_a_call_that_is_mixed(call):
    path = write(call / "m.csv", "audio,text\ncall.wav,hi\n")
    (problem,) = eartune.check(path).problems
    assert (problem.kind, "--channel" in problem.fix) == ("different_channels", True)
    result = eartune.check(path, channel=0)
    assert (result.problems, next(result.each_row())["channel"]) == ([], 0)
    assert [problem.kind for problem in eartune.check(path, channel=2).problems] == ["bad_channel"]


@pytest.mark.parametrize(("sides", "is_warned"), [("12", True), ("012", False)])
def test_a_table_that_counts_channels_from_1_is_pointed_out(call, sides, is_warned):
    path = write(call / "m.csv", "audio,channel,text\n" + "".join(f"call.wav,{n},hi\n" for n in sides))
    assert ("channels_from_one" in [problem.kind for problem in eartune.check(path).problems]) == is_warned


def test_texts_have_no_channel():
    with pytest.raises(eartune.OptionError, match="--channel"):
        load([("a fine film", 1)], channel=0)


def test_a_collator_hears_the_channel_and_teaches_no_markers():
    row = {"audio": SIDES, "sampling_rate": RATE, "text": "[noise] hi"}
    (read,) = RowReader("speech", DataOptions(channel=1)).read([row])
    assert (read.example.text, np.array_equal(decode(read.example.audio), SIDES[:, 1])) == ("hi", True)


def test_a_run_stores_channel_0(call):
    stored = stored_options({"channel": 0, "no_eval": False})
    assert stored == {"channel": 0}
    assert parse_config(json.dumps(stored), call / "run.json") == {"channel": "0"}
    rows = load(write(call / "m.csv", "audio,text\ncall.wav,hi\n"), channel=0).examples
    assert channels(load(write(call / "validation.jsonl", validation_manifest(rows)))) == [0]
