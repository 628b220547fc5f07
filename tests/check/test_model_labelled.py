import json
import zipfile

import numpy as np
import pytest
from support.reading import load, touch, write
from support.recordings import spoken

import eartune
from eartune.audio.clip import FileClip
from eartune.data.audit.repeats import shared_rows
from eartune.data.corpus import Corpus
from eartune.data.example import Example
from eartune.data.holdout import hold_out
from eartune.data.stream.spool import Spool
from eartune.errors import DataError


def mixed(real, labelled):
    labellers = [None] * real + ["teacher"] * labelled
    return [Example("a", FileClip(f"/{n}.wav"), 5.0, labelled_by=by) for n, by in enumerate(labellers)]


def test_check_counts_model_labelled_rows(cli, tmp_path):
    for seed in range(3):
        spoken(tmp_path, f"{seed}.wav", seed=seed)
    rows = "audio,text,labelled_by\n0.wav,a cat,\n1.wav,a dog,big/model\n2.wav,a hen,big/model\n"
    manifest = write(tmp_path / "rows.csv", rows)
    result = eartune.check(manifest)
    assert [row.get("labelled_by") for row in result.each_row()] == [None, "big/model", "big/model"]
    assert result.to_json()["model_labelled"] == 2
    assert "2 model-labelled, by big/model; 1 real" in cli("check", manifest).out


def test_the_key_may_first_appear_far_down():
    rows = [{"audio": "a.wav", "text": "a"}] * 300 + [{"audio": "a.wav", "text": "a", "labelled_by": "m"}]
    assert load(rows).examples[-1].labelled_by == "m"


@pytest.mark.parametrize(("real", "held"), [(2, 2), (20, 10), (500, 100)])
def test_real_rows_are_held_out_where_there_are_any(real, held):
    training, validation = hold_out(mixed(real, 1000 - real), 0, np.arange(1000, dtype=np.uint64))
    assert [row.labelled_by for row in validation] == [None] * held
    assert len(training) == 1000 - held


def test_a_model_labelled_copy_of_a_held_out_row_is_not_trained_on():
    rows = mixed(20, 20)
    training, validation = hold_out(rows, 0, np.arange(40, dtype=np.uint64) % 20)
    assert {rows.index(row) % 20 for row in training}.isdisjoint(map(rows.index, validation))
    assert validation and not any(row.labelled_by for row in validation)


def test_labelled_rows_that_are_cut_differently_are_known_for_the_same_speech():
    real = [
        Example("a", FileClip("/call.wav", 10.0, 15.0, 0), 5.0),
        Example("a", FileClip("/whole.wav"), 3.0),
    ]
    clips = [
        FileClip("/other/../call.wav", 8.0, 12.0),
        FileClip("/whole.wav", 0.0, 2.999),
        FileClip("/call.wav", 14.8, 20.0),
        FileClip("/call.wav", 10.0, 15.0, 1),
    ]
    labelled = [Example("a", clip, 4.0, labelled_by="teacher") for clip in clips]
    digests = np.arange(6, dtype=np.uint64)
    assert hold_out(real + labelled, 0, digests) == (labelled[2:], real)
    assert [each.kind for each in shared_rows(labelled, digests[2:], real, digests[:2])] == [
        "shared_audio"
    ] * 2
    assert not list(shared_rows(labelled[2:], digests[4:], real, digests[:2]))


def test_a_spool_keeps_the_labeller_and_writes_real_rows_as_it_did(tmp_path):
    chunk = Corpus("rows", mixed(1, 1))
    Spool(tmp_path).write(0, chunk)
    assert Spool(tmp_path).read(0, like=chunk).examples == chunk.examples
    real = json.loads(zipfile.ZipFile(tmp_path / "chunk-000000.zip").read("rows.json"))["rows"][0]
    assert " ".join(real) == "text seconds speaker language task label pair label_ids file line audio"
    assert list(real["audio"]) == ["path", "start", "end"]


def test_bare_audio_is_pointed_to_label(tmp_path, caplog):
    touch(tmp_path, "calls/a.wav", "calls/b.wav")
    for data in (tmp_path / "calls", write(tmp_path / "list.csv", "audio\ncalls/a.wav\ncalls/b.wav\n")):
        with pytest.raises(DataError, match="eartune label"):
            eartune.check(data)
    log = write(tmp_path / "calls/log.csv", "id,agent,minutes\n17,ann,3\n18,bob,4\n")
    eartune.check(tmp_path / "calls")
    assert "eartune label" in caplog.text
    log.unlink()
    for stray in ("info.txt", "other.txt"):
        write(tmp_path / "calls" / stray, "Calls from May\n")
        with pytest.raises(DataError, match="eartune label") as raised:
            eartune.check(tmp_path / "calls")
        assert "--lm" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "Metoprolol\nWarfarin\nAcme Cloud\n",
        "We left the harbour.\nThe rain began at noon.\nNobody spoke.\n",
        "We left, and it rained.\nAt noon, the wind rose.\nStill, nobody spoke.\n",
    ],
)
def test_bare_text_is_pointed_to_steering(tmp_path, text):
    with pytest.raises(DataError, match=r"--lm.*--hotwords"):
        eartune.check(write(tmp_path / "words.txt", text))
    write(tmp_path / "more.txt", text)
    with pytest.raises(DataError, match=r"--lm.*--hotwords"):
        eartune.check(tmp_path)
