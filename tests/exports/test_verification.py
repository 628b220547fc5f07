"""A damaged export fails, says where, and leaves nothing behind."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file
from support.ctc import save_ctc
from support.speech import write_manifest

import eartune
from eartune.decoding.spelling import Spelling
from eartune.families.family import Family
from eartune.inference.predict import predict
from eartune.runtimes.registry import RUNTIMES

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.fixture
def damaged(monkeypatch):
    """`damaged(format, harm)`: from now on, `harm(folder)` follows the writing of that format."""

    def arrange(format, harm):
        module = RUNTIMES[format].part("write")
        write = module.write
        monkeypatch.setattr(module, "write", lambda *given: (write(*given), harm(given[1])))

    return arrange


def scale_onnx_weights(folder):
    model = onnx.load(folder / "model.onnx")
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 2 and tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * 3, tensor.name))
    onnx.save(model, folder / "model.onnx")


def shift_vocabulary(folder):
    pieces = Spelling.read(folder).pieces
    Spelling(pieces[1:] + pieces[:1], single_spaces=True).write(folder)


def disturb_torchscript_weights(folder):
    program = torch.jit.load(folder / "model.pt")
    for weight in program.parameters():
        weight.data = weight.data.flip(0)
    program.save(str(folder / "model.pt"))


def suppress_first_letters(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "suppress_ids_begin": list(range(300))}))


@pytest.mark.parametrize(
    ("name", "format", "harm"),
    [
        ("ctc", "onnx", scale_onnx_weights),
        ("ctc", "onnx", shift_vocabulary),
        ("ctc", "torchscript", disturb_torchscript_weights),
        ("whisper", "ctranslate2", suppress_first_letters),
    ],
)
@pytest.mark.usefixtures("brief_long_trial")
def test_a_damaged_export_exits_1_and_shows_the_rows(shelf, cli, tmp_path, damaged, name, format, harm):
    damaged(format, harm)
    out = tmp_path / "new" / "out"
    outcome = cli(
        "export", shelf.source(name), "--format", format, "--out", out, "--verify", shelf.speech, "--json"
    )
    assert outcome.code == 1
    verified = outcome.json["verified"]
    assert verified["passed"] is False and verified["identical"] < verified["rows"] == 3
    row = verified["differences"][0]
    assert row["source"] != row["export"] and f"train.csv:{row['line']}" in outcome.err
    assert outcome.json["path"] is None and not list(tmp_path.iterdir())


def save_mute_ctc(folder):
    save_ctc(folder)
    weights = load_file(folder / "model.safetensors")
    weights["lm_head.bias"][0] = 20.0
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.usefixtures("brief_long_trial")
def test_two_empty_outputs_do_not_pass_as_a_match(shelf, tiny, tmp_path, damaged):
    keywords = {"format": "onnx", "verify": shelf.speech}
    assert eartune.export(tiny(save_mute_ctc), out=tmp_path / "sound", **keywords).verified.source_error == 1
    damaged("onnx", scale_onnx_weights)
    with pytest.raises(eartune.ExportError, match="logits differ") as failure:
        eartune.export(tiny(save_mute_ctc), out=tmp_path / "out", **keywords)
    assert failure.value.result.verified.identical == 3


def test_silent_rows_prove_nothing(shelf, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(16_000), 16_000)
    with pytest.raises(eartune.DataError, match="prove nothing"):
        eartune.export(
            shelf.source("ctc"),
            format="onnx",
            out=tmp_path / "out",
            verify=[(str(tmp_path / "quiet.wav"), "a")],
        )


def test_an_unreadable_export_fails_and_the_earlier_one_stays(shelf, cli, tmp_path, damaged):
    out = shelf.copy("bert", "onnx", tmp_path / "out")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    damaged("onnx", lambda folder: (folder / "model.onnx").write_bytes(b"cut off"))
    outcome = cli("export", shelf.source("bert"), "--format", "onnx", "--out", out)
    assert outcome.code == 1 and "does not run" in outcome.err
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.usefixtures("brief_long_trial")
def test_int8_may_cost_one_point_unless_more_is_allowed(shelf, cli, tmp_path):
    # With the source's own words as references, every change that rounding makes is an error.
    manifest = write_manifest(tmp_path, rows=8)
    clips = sorted(tmp_path.glob("*.wav"))
    texts = [transcript.text for transcript in eartune.load(shelf.source("ctc")).transcribe(clips)]
    manifest.write_text(
        "audio,text\n" + "".join(f"{c.name},{t}\n" for c, t in zip(clips, texts, strict=True))
    )
    command = ["export", shelf.source("ctc"), "--format", "onnx", "--int8", "--out", tmp_path / "out"]
    command += ["--verify", manifest, "--json"]

    refused = cli(*command)
    points = 100 * (refused.json["verified"]["export_error"] - refused.json["verified"]["source_error"])
    assert refused.code == 1 and points > 1
    assert "--max-error-increase" in refused.err and "name more data" in refused.err
    assert cli(*command, "--max-error-increase", points - 0.01).code == 1
    allowed = cli(*command, "--max-error-increase", points)
    assert allowed.code == 0 and "little evidence" in allowed.err


@pytest.mark.usefixtures("brief_long_trial")
def test_the_packaged_sample_does_not_judge_int8_on_words_that_the_source_gets_wrong(
    shelf, cli, tmp_path, damaged
):
    command = ["export", shelf.source("ctc"), "--format", "onnx", "--int8", "--out", tmp_path]
    outcome = cli(*command)
    assert outcome.code == 0 and "what int8 costs is NOT known" in outcome.err
    damaged("onnx", scale_onnx_weights)
    assert "logits differ" in cli(*command).err


@pytest.mark.usefixtures("brief_long_trial")
def test_a_run_is_verified_on_its_validation_data_or_says_why_not(shelf, cli, tmp_path):
    run, data = tmp_path / "run", write_manifest(tmp_path / "held-out", rows=5, seed=1)
    eartune.train(shelf.speech, out=run, model=shelf.source("ctc"), eval=data, max_steps=1)
    command = ["export", run, "--format", "torchscript", "--out", tmp_path / "out", "--json"]
    verified = cli(*command).json["verified"]
    assert verified["rows"] == 5 and verified["data"].endswith("validation.jsonl")

    shutil.rmtree(data.parent)
    outcome = cli(*command)
    assert outcome.json["verified"]["data"] == "the packaged sample" and "cannot verify" in outcome.err


def test_a_classifier_without_data_is_verified_on_packaged_texts(shelf, cli, tmp_path):
    outcome = cli("export", shelf.source("xlnet"), "--format", "onnx", "--out", tmp_path)
    assert outcome.code == 0 and "Verified: 24 of 24 rows are identical" in outcome.out


def test_an_export_that_stops_early_only_on_long_speech_fails(shelf, cli, tmp_path, monkeypatch):
    command = ["export", shelf.source("ctc"), "--format", "onnx", "--verify", shelf.speech, "--json"]
    long = cli(*command, "--out", tmp_path / "sound").json["verified"]["long"]
    assert long["seconds"] >= 70 and long["export_words"] == long["source_words"] > 0

    def tiring(model, examples, options):
        said = predict(model, examples, options)
        is_spoilt = not isinstance(model, Family) and examples[0].seconds > 30
        return [replace(said[0], text="")] if is_spoilt else said

    monkeypatch.setattr("eartune.jobs.export.verifier.predict", tiring)
    outcome = cli(*command, "--out", tmp_path / "out")
    assert outcome.code == 1 and outcome.json["verified"]["identical"] == 3
    assert f"it wrote 0 words, and its source {long['source_words']}" in outcome.err


@pytest.mark.parametrize("stops_early", [True, False])
def test_faster_whispers_settings_are_those_that_write_a_long_recording_out(
    shelf, tmp_path, monkeypatch, stops_early
):
    def transcribe(self, samples, without_timestamps, **settings):
        is_cut = len(samples) > 30 * 16_000 and without_timestamps == stops_early
        return [SimpleNamespace(text="a b" if is_cut else "a " * 20_000 * (len(samples) > 30 * 16_000))], None

    monkeypatch.setattr("faster_whisper.WhisperModel.transcribe", transcribe)
    result = eartune.export(shelf.source("whisper"), format="ctranslate2", out=tmp_path, verify=shelf.speech)
    assert json.loads((tmp_path / "faster_whisper.json").read_text())["without_timestamps"] != stops_early
    assert [trial.long_words for trial in result.verified.faster_whisper if trial.passed] == [20_000]
