"""`label` from recordings to tables, with a listener whose right answer is known."""

import csv
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from filelock import FileLock
from support.classifier import save_classifier
from support.ctc import save_ctc
from support.longform import RATE, SOUNDS, Listener, silence, talk

import eartune
from eartune.data.read import read
from eartune.inference.predict import predict
from eartune.jobs import label as job
from eartune.options import DataOptions, DecodeOptions


class Labeller(Listener):
    def __init__(self, dies_after=None, rewrite=lambda prediction, options: prediction):
        super().__init__()
        self.dies_after, self.rewrite = dies_after, rewrite

    def check(self, options):
        pass

    def predict(self, inputs, options):
        if len(self.batches) == self.dies_after:
            raise KeyboardInterrupt
        return [self.rewrite(each, options) for each in super().predict(inputs, options)]

    @property
    def clips(self):
        return sum(map(len, self.batches))


def label(audio, out, labeller=None, name="teacher", **keywords):
    return eartune.label(eartune.Model(labeller or Labeller(), name), audio, out=out, **keywords)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, samples):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, RATE, "FLOAT")
    return path


@pytest.fixture
def calls(tmp_path):
    """A folder of one long and one short recording, and their words."""
    (long, first), (short, second) = talk(24), talk(3, seed=1)
    save(tmp_path / "calls/a.wav", long)
    save(tmp_path / "calls/b.wav", short)
    return tmp_path / "calls", first + second


def test_the_rows_hold_every_word_once_and_point_at_its_audio(calls, tmp_path):
    folder, words = calls
    result = label([folder, folder / "b.wav"], tmp_path / "out", max_seconds=8, language="de")
    shutil.move(tmp_path / "out", tmp_path / "moved")
    examples = read(tmp_path / "moved/manifest.csv", DataOptions()).examples
    assert " ".join(example.text for example in examples).split() == words
    assert [each.text for each in predict(Listener(), examples, DecodeOptions())] == [
        e.text for e in examples
    ]
    assert {(example.labelled_by, example.language) for example in examples} == {("teacher", "de")}
    lengths = [example.audio.end - example.audio.start for example in examples]
    assert max(lengths) < 8.001 and result.seconds == pytest.approx(sum(lengths), abs=0.01)
    assert (result.rows, result.doubtful) == (len(examples), 0)


def test_a_table_may_name_the_recordings(calls, tmp_path):
    (table := tmp_path / "list.csv").write_text("audio\ncalls/a.wav\ncalls/b.wav\n")
    listed, found = (label(audio, tmp_path / f"of-{audio.stem}").manifest for audio in (table, calls[0]))
    assert rows_of(listed) == rows_of(found) != []
    table.write_text("audio,start,end\ncalls/a.wav,1,2\n")
    with pytest.raises(eartune.DataError, match=r"list\.csv:2.*all of it"):
        label(table, tmp_path / "out")


def test_a_killed_job_goes_on_and_ends_with_the_same_tables(calls, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "CPU_POOL", 8.0)
    whole, killed, resumed = Labeller(), Labeller(dies_after=2), Labeller()
    expected = label(calls[0], tmp_path / "whole", whole, max_seconds=5)
    with pytest.raises(KeyboardInterrupt):
        label(calls[0], tmp_path / "out", killed, max_seconds=5)
    (journal,) = (tmp_path / "out/.heard").glob("*.jsonl")
    journal.write_bytes(journal.read_bytes()[:-9])
    result = label(calls[0], tmp_path / "out", resumed, max_seconds=5)
    assert result.manifest.read_bytes() == expected.manifest.read_bytes()
    assert 1 < killed.clips < whole.clips and resumed.clips == whole.clips - killed.clips + 1


def test_only_what_changed_is_heard_again(tmp_path):
    audio, model = save(tmp_path / "a.wav", talk(3)[0]), tmp_path / "model"
    weights = save(model / "weights.wav", silence(0.1))

    def clips(**keywords):
        label(audio, model / "labels", labeller := Labeller(), str(model), **keywords)
        return labeller.clips

    assert [clips(), clips(), clips(min_confidence=0.95), clips(beams=2), clips(hotwords=["w1"])] == [
        1,
        0,
        0,
        1,
        1,
    ]
    os.utime(weights, (0, 0))
    assert [clips(), clips()] == [1, 0]
    save(audio, talk(3, seed=5)[0])
    assert clips() == 1


def test_a_second_model_sets_aside_what_it_hears_differently(calls, tmp_path):
    def mishear(prediction, options):
        assert not options.hotwords
        is_short = prediction.text.split() == talk(3, seed=1)[1]
        return replace(prediction, text="=other words" if is_short else prediction.text.upper() + ".")

    second = eartune.Model(Labeller(rewrite=mishear), "second")
    result = label(calls[0], tmp_path / "out", second=second, hotwords=["w1"])
    (row,) = rows_of(result.review)
    assert (row["audio"], row["second_opinion"]) == ("../calls/b.wav", "'=other words")
    assert result.reasons == {row["doubt"]: 1} and "second model" in row["doubt"] and result.rows >= 2
    with pytest.raises(eartune.OptionError, match="agrees with itself"):
        label(calls[0], tmp_path / "out", name="second", second=second)


def test_each_side_of_a_call_gets_rows_of_its_own(tmp_path, caplog):
    left = np.concatenate([SOUNDS[0], silence(4), SOUNDS[2]])
    right = np.concatenate([silence(2), SOUNDS[1], silence(5)])[: len(left)]
    audio = save(tmp_path / "call.wav", np.stack([left, right], 1))
    each = read(label(audio, tmp_path / "each", channel="each").manifest, DataOptions()).examples
    assert [(row.audio.channel, row.text) for row in each] == [(0, "w0"), (0, "w2"), (1, "w1")]
    with caplog.at_level("INFO"):
        (mixed,) = rows_of(label(audio, tmp_path / "mixed").manifest)
    assert mixed["text"] == "w0 w1 w2" and "--channel each" in caplog.text


def test_corrections_and_other_tables_are_never_lost(calls, tmp_path):
    audio, out = calls[0] / "b.wav", tmp_path / "out"
    manifest = label(audio, out).manifest
    label(audio, out)
    assert not list(out.glob("*.bak"))
    manifest.write_bytes(corrected := manifest.read_text().replace(",", ";").encode("utf-16"))
    label(audio, out)
    assert (out / "manifest.csv.1.bak").read_bytes() == corrected

    manifest.write_text("audio,text\nb.wav,mine\n")
    with pytest.raises(eartune.OptionError, match="not overwritten"):
        label(audio, out)
    assert manifest.read_text() == "audio,text\nb.wav,mine\n"


def test_an_unreadable_or_silent_recording_is_named_and_the_others_are_done(calls, tmp_path, caplog):
    (broken := calls[0] / "a.wav").write_text("not audio")
    save(calls[0] / "quiet.wav", silence(2))
    with caplog.at_level("INFO"):
        result = label(calls[0], tmp_path / "out")
    assert (result.rows, result.unreadable) == (1, (str(broken),))
    assert "a.wav" in caplog.text and "No speech was found in" in caplog.text
    with pytest.raises(eartune.DataError, match=r"a\.wav"):
        label(broken, tmp_path / "out")
    assert len(rows_of(result.manifest)) == 1


def test_a_runtime_without_confidences_is_asked_to_time_words_or_needs_a_second_model(calls, tmp_path):
    audio = calls[0] / "b.wav"
    timing = Labeller(rewrite=lambda found, options: found if options.words else replace(found, words=()))
    assert rows_of(label(audio, tmp_path / "timed", timing).manifest)[0]["confidence"] == "0.9"
    bare = Labeller(rewrite=lambda found, options: replace(found, words=()))
    with pytest.raises(eartune.ModelError, match="no confidences"):
        label(audio, tmp_path / "out", bare)
    assert label(audio, tmp_path / "out", bare, second=eartune.Model(Labeller(), "second")).rows == 1


def test_what_cannot_be_labelled_is_refused(calls, tmp_path, tiny):
    with pytest.raises(eartune.DataError, match="must be a file"):
        label(SOUNDS[0], tmp_path / "out")
    with pytest.raises(eartune.ModelError, match="cannot hear"):
        eartune.label(tiny(save_classifier), calls[0], out=tmp_path / "out")
    with pytest.raises(eartune.OptionError, match="would cut words"):
        label(calls[0], tmp_path / "out", max_seconds=0.1)
    for name, text in (("log.csv", "id,agent,minutes\n17,ann,3\n"), ("notes.txt", "We left.\nIt rained.\n")):
        (tmp_path / name).write_text(text)
        with pytest.raises(eartune.DataError, match="names none"):
            label(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with FileLock(tmp_path / "out/.heard/lock"), pytest.raises(eartune.OptionError, match="Another process"):
        label(calls[0], tmp_path / "out")


def test_the_command_sets_aside_what_a_model_with_random_weights_hears(cli, tiny, calls, tmp_path):
    outcome = cli("label", tiny(save_ctc), calls[0] / "b.wav", "--out", tmp_path / "out", "--json")
    assert outcome.code == 1 and "Only 0 seconds" in outcome.err
    assert outcome.json.items() >= {"rows": 0, "seconds": 0, "doubtful": 1}.items()
    assert outcome.json["manifest"] == str(tmp_path / "out/manifest.csv")
