"""Each family in each format says what its source says, on inputs that neither tracing nor verifying saw."""

import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support.ctc import inputs
from support.exports import MODELS, is_text, predictions

import eartune
from eartune.data.example import Example
from eartune.families.predictor import Input

pytestmark = pytest.mark.usefixtures("brief_long_trial")
TEXTS = [
    Input(Example(text=text, pair=pair), None)
    for text, pair in [("cat", None), ("we see the rain and some more snow today", None), ("a dog", "soup")]
]
CLIPS = inputs((2.7, 0.11, 1.45, 0.52, 0.9))
# Both formats follow one trace, so the rarer architectures take only ONNX, which supports less of it.
IN_BOTH = (
    "whisper",
    "whisper-cached",
    "whisper-128-en",
    "ctc",
    "wavlm",
    "parakeet-tdt",
    "parakeet-rnnt",
    "joined-bert",
    "distilbert",
    "xlnet",
    "bart",
)
CELLS = [*((name, "onnx") for name in MODELS), *((name, "torchscript") for name in IN_BOTH)]
CELLS += [("whisper", "ctranslate2"), ("whisper-128-en", "ctranslate2")]


def said(found):
    return [(row.text, row.stopped, row.language) for row in found]


@pytest.mark.parametrize(("name", "format"), CELLS)
def test_an_export_matches_its_source_at_other_lengths_and_batch_sizes(shelf, name, format):
    verified = shelf.result(name, format).verified
    assert verified.passed and verified.identical == verified.rows
    assert verified.source_error == verified.export_error

    given = TEXTS if is_text(name) else CLIPS
    expected = predictions(shelf.source(name), given)
    found = predictions(shelf.export(name, format), given)
    assert said(found) == said(expected)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.logits, theirs.logits, atol=2e-4)
    (alone,) = predictions(shelf.export(name, format), given[-1:])
    np.testing.assert_allclose(alone.logits, expected[-1].logits, atol=2e-4)
    # The control: another input's logits would not have passed.
    assert not np.allclose(found[0].logits[:3], expected[-1].logits[:3], atol=2e-4)


@pytest.mark.parametrize("name", ["ctc", "joined-bert", "xlnet"])
def test_ctranslate2_refuses_other_families_and_names_the_formats_that_take_them(
    shelf, cli, tmp_path, monkeypatch, name
):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)  # installing it would not help
    outcome = cli("export", shelf.source(name), "--format", "ctranslate2", "--out", tmp_path / "out")
    assert outcome.code == 2
    assert "torchscript or onnx" in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["torchscript", "onnx", "ctranslate2"])
def test_whisper_options_still_apply_to_its_export(shelf, format):
    source, export, clips = shelf.source("whisper"), shelf.export("whisper", format), CLIPS[2:]
    usual = predictions(source, clips)
    for options in ({"language": "German", "task": "translate"}, {"window": "full"}):
        expected = predictions(source, clips, **options)
        assert said(predictions(export, clips, **options)) == said(expected) != said(usual)


@pytest.mark.parametrize("format", ["torchscript", "onnx"])
def test_an_export_carries_cached_padding_with_live_positions_and_still_has_30_s(
    shelf, tmp_path, monkeypatch, format
):
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("eartune.families.whisper.calibration.SETTINGS", [(128, 48)])
    source = shutil.copytree(shelf.source("whisper-cached"), tmp_path / "source")
    export = Path(eartune.export(source, format=format, out=tmp_path / "export", verify=shelf.speech).path)
    assert eartune.evaluate(export, shelf.speech).window == "cached"
    cached, full = (predictions(export, CLIPS, window=window) for window in (None, "full"))
    for window, found in (("cached", cached), ("full", full)):
        for ours, theirs in zip(found, predictions(source, CLIPS, window=window), strict=True):
            np.testing.assert_allclose(ours.logits, theirs.logits, atol=2e-4)
    assert not np.allclose(cached[0].logits, full[0].logits, atol=2e-4)


@pytest.mark.parametrize("format", ["torchscript", "onnx"])
def test_an_export_hears_a_clip_with_scant_text_again_at_30_s(shelf, tmp_path, monkeypatch, format):
    source, clips = shelf.source("whisper-cached"), CLIPS[:1]
    (cached,), (full,) = (predictions(source, clips, window=window) for window in ("cached", "full"))
    assert not np.allclose(cached.logits, full.logits, atol=2e-4)
    for module in ("windows", "export"):
        monkeypatch.setattr(f"eartune.families.whisper.{module}.SCANT_TEXT", (0, 1))  # so every text is
    export = Path(eartune.export(source, format=format, out=tmp_path / "export", verify=shelf.speech).path)
    np.testing.assert_allclose(predictions(export, clips)[0].logits, full.logits, atol=2e-4)
    if format == "onnx":
        script, heard = runpy.run_path(str(export / "run.py"))["Model"](export), []
        hear = script.hear
        script.hear = lambda name, samples: heard.append(len(samples)) or hear(name, samples)
        assert script.transcribe(clips[0].samples) == full.text
        assert heard == [51_200, 480_000]


def test_a_short_clip_is_heard_again_at_30_s_only_if_its_text_is_unsure(shelf, monkeypatch):
    source, clips = shelf.source("whisper-cached"), CLIPS[:1]
    (cached,), (full,) = (predictions(source, clips, window=window) for window in ("cached", "full"))
    assert not np.allclose(cached.logits, full.logits, atol=2e-4)
    folder = shelf.export("whisper-cached", "onnx")
    script, heard = runpy.run_path(str(folder / "run.py"))["Model"](folder), []
    program = torch.jit.load(shelf.export("whisper-cached", "torchscript") / "model.pt")
    samples, hear = clips[0].samples, script.hear
    score = script.decode(hear("encoder", np.pad(samples, (0, 8000))), 448)[2]
    script.hear = lambda name, samples: heard.append(len(samples)) or hear(name, samples)
    for rule, expected in (
        ((len(samples), score + 0.1), full),
        ((len(samples), score - 0.1), cached),
        ((len(samples) - 1, score + 0.1), cached),
    ):
        monkeypatch.setattr("eartune.families.whisper.windows.UNSURE_TEXT", rule)
        program.unsure_text = script.rules["unsure_text"] = rule
        (ours,) = predictions(source, clips, window="cached")
        ((*_, logits),) = program.decode([torch.tensor(samples)], [program.prefix], True)
        np.testing.assert_allclose([ours.logits, logits], [expected.logits] * 2, atol=2e-4)
        assert script.transcribe(samples) == expected.text
        assert (heard[-1] == 480_000) == (expected is full)


def test_a_runtime_that_cannot_hold_cached_padding_hears_30_s_and_says_so(shelf, caplog):
    assert shelf.result("whisper-cached", "ctranslate2").verified.identical == 3
    with caplog.at_level("INFO", "eartune"):
        assert (
            eartune.evaluate(
                shelf.export("whisper-cached", "ctranslate2"), shelf.speech, window="cached"
            ).window
            == "full"
        )
    assert "holds no cached padding" in caplog.text


@pytest.mark.parametrize("name", ["whisper", "whisper-cached", "joined-bert"])
def test_beam_search_runs_on_onnx_and_is_refused_by_torchscript(shelf, name):
    expected = predictions(shelf.source(name), CLIPS, beams=3)
    assert said(predictions(shelf.export(name, "onnx"), CLIPS, beams=3)) == said(expected)
    assert said(expected) != said(predictions(shelf.source(name), CLIPS))
    with pytest.raises(eartune.OptionError, match="--beams"):
        predictions(shelf.export(name, "torchscript"), CLIPS, beams=3)


@pytest.mark.parametrize("format", ["torchscript", "onnx"])
def test_a_ctc_export_times_words_as_its_source_does(shelf, format):
    (ours,), (theirs,) = (
        predictions(folder, CLIPS[:1], words=True)
        for folder in (shelf.export("ctc", format), shelf.source("ctc"))
    )
    assert theirs.words
    assert [(w.word, w.start, w.end) for w in ours.words] == [(w.word, w.start, w.end) for w in theirs.words]


def test_the_commands_take_an_export(shelf, cli):
    clip = shelf.speech.parent / "clip-0-1.wav"
    for command, name, format, arguments, key in [
        ("transcribe", "whisper", "ctranslate2", [clip], "text"),
        ("evaluate", "ctc", "onnx", [shelf.speech], "cer"),
        ("classify", "xlnet", "torchscript", ["we like soup"], "label"),
    ]:
        ours, theirs = (
            cli(command, folder, *arguments, "--json").json[key]
            for folder in (shelf.export(name, format), shelf.source(name))
        )
        assert ours == theirs and ours
