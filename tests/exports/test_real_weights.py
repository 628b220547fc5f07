"""Whisper, wav2vec2 and DistilBERT as the hub has them."""

import csv
import json
import sys

import numpy as np
import pytest
from support.exports import run_alone

import eartune
from eartune.audio.clip import FileClip
from eartune.audio.decode import load

pytestmark = pytest.mark.real
TAUGHT = ["ноль", "三号", "सात"]  # each takes several tokens, some of them parts of a character


def rows_of(table, count, step=1):
    with table.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[::step][:count]
    return [{**row, "audio": str(table.parent / row["audio"])} if "audio" in row else row for row in rows]


@pytest.fixture(scope="module")
def tuned(corpora, tmp_path_factory):
    """whisper-tiny after it has learnt three clips by heart, and those rows."""
    words = {row["text"]: row["audio"] for row in rows_of(corpora / "digits" / "train.csv", 240)}
    rows = list(zip(list(words.values())[:3], TAUGHT, strict=True))
    run = tmp_path_factory.mktemp("tuned") / "run"
    settings = {"max_steps": 24, "lr": 1e-4, "batch_seconds": 5, "no_augment": True, "no_eval": True}
    eartune.train(
        rows, out=run, model="openai/whisper-tiny", language="en", style="learn", device="cpu", **settings
    )
    return eartune.load(run, device="cpu"), rows


@pytest.mark.usefixtures("brief_long_trial")
def test_a_tuned_whisper_writes_other_scripts_from_torch_alone(tuned, tmp_path):
    model, rows = tuned
    assert [each.text for each in model.transcribe([path for path, _ in rows])] == TAUGHT
    eartune.export(model, format="torchscript", out=tmp_path / "out", verify=rows)
    np.savez(tmp_path / "clips.npz", *(load(FileClip(path)) for path, _ in rows))
    code = """
import json, numpy, torch
model = torch.jit.load(sys.argv[1])
print(json.dumps([bytes(model(torch.from_numpy(clip))).decode() for clip in numpy.load(sys.argv[2]).values()]))
"""
    assert json.loads(run_alone(code, tmp_path / "out" / "model.pt", tmp_path / "clips.npz")) == TAUGHT


@pytest.mark.parametrize(("format", "int8"), [("onnx", False), ("ctranslate2", True)])
@pytest.mark.usefixtures("brief_long_trial")
def test_a_tuned_whisper_in_the_other_formats(tuned, tmp_path, monkeypatch, format, int8):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)  # its slow trial is the next test's
    model, rows = tuned
    verified = eartune.export(model, format=format, out=tmp_path, int8=int8, verify=rows).verified
    assert (verified.identical, verified.export_error) == (3, 0)


@pytest.mark.usefixtures("brief_long_trial")
def test_ctranslate2_detects_the_language_and_times_words_as_its_source_does(corpora, tmp_path):
    rows = rows_of(corpora / "audiobooks" / "test.csv", 1)
    source = eartune.load("openai/whisper-tiny", device="cpu")
    (trial,) = eartune.export(source, format="ctranslate2", out=tmp_path, verify=rows).verified.faster_whisper
    assert trial.passed and trial.error < 0.25
    ours, theirs = (
        model.transcribe(rows[0]["audio"], words=True).words for model in (eartune.load(tmp_path), source)
    )
    assert [word.word for word in ours] == [word.word for word in theirs]
    assert np.median([abs(one.start - other.start) for one, other in zip(ours, theirs, strict=True)]) < 0.05
    assert (
        np.median([abs(one.confidence - other.confidence) for one, other in zip(ours, theirs, strict=True)])
        < 0.05
    )


@pytest.mark.usefixtures("brief_long_trial")
def test_wav2vec2(corpora, tmp_path):
    rows = rows_of(corpora / "digits" / "test.csv", 6, step=7)
    verified = eartune.export(
        "facebook/wav2vec2-base-960h", format="onnx", out=tmp_path, verify=rows
    ).verified
    assert verified.identical == 6 and verified.export_error == verified.source_error < 1


def test_distilbert(corpora, tmp_path):
    rows, run = rows_of(corpora / "intents" / "test.csv", 12, step=25), tmp_path / "run"
    settings = {"freeze": "encoder", "max_steps": 30, "no_eval": True, "device": "cpu"}
    eartune.train(rows, out=run, model="distilbert/distilbert-base-uncased", **settings)
    result = eartune.export(run, format="onnx", out=tmp_path / "out", int8=True, verify=rows)
    assert result.verified.identical == 12 and result.verified.export_error < 0.5
    assert result.bytes < 0.3 * (run / "model" / "model.safetensors").stat().st_size
