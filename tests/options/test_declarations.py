"""Flags, keywords, config files, run.json and the rules for resuming all follow from one declaration."""

import inspect
import json
import os
import pydoc
import shutil
import subprocess
import sys
from pathlib import Path

import pandas
import polars
import pytest
from support.runs import command, job

import eartune
from eartune.cli.main import COMMANDS

DECLARATION = """\
    warmup: Annotated[float | None, Option("The share of warm-up.", below=1)] = None
    loudness: Annotated[int | None, Option("For speech alone.", needs=SPEECH)] = None
"""
USER = """
import contextlib, inspect, io, json, sys
from pathlib import Path
import eartune
from eartune.cli.main import run

def cli(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as said, contextlib.redirect_stderr(said):
        run(list(arguments))
    return said.getvalue()

def rates(run):
    return [json.loads(line)["lr"] for line in Path(run, "metrics.jsonl").read_text().splitlines()]

train = sys.argv[1:]
assert "The share of warm-up." in cli("train", "--help") and "warmup" in inspect.signature(eartune.train).parameters
assert "--warmup is 2.0, and must be below 1" in cli(*train, "--out", "bad", "--warmup", "2")
assert "Error: --loudness does not apply" in cli(*train, "--out", "bad", "--loudness", "2")
cli(*train, "--out", "flag", "--warmup", "0.99")
assert json.loads(Path("flag/run.json").read_text())["settings"]["warmup"] == 0.99
assert "--warmup was 0.99, and is now 0.5" in cli(*train, "--out", "flag", "--warmup", "0.5")
eartune.train(config="flag", out="config")
eartune.train(config="flag", out="keyword", warmup=0.1)
assert rates("flag") == rates("config") == [5e-4, 1e-3] and rates("keyword") == [1e-3, 5e-4]
"""


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert text.count(old) == 1
    path.write_text(text.replace(old, new), encoding="utf-8")


def test_a_new_option_is_one_declaration_and_its_use(tiny, tmp_path):
    package = shutil.copytree(Path(eartune.__file__).parent, tmp_path / "eartune")
    edit(package / "options/training.py", "\n    def decoding(", DECLARATION + "\n    def decoding(")
    edit(package / "training/loop.py", "self.recipe.warmup_share", "self.settings.warmup")
    arguments = command(**job("classifier", tiny, tmp_path / "data"), max_steps=2, no_eval=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", USER, *arguments], cwd=tmp_path, env=environment, check=True)


def test_signatures_and_help_list_the_options_and_a_typo_is_named():
    beams = inspect.signature(eartune.evaluate).parameters["beams"]
    assert (beams.annotation, beams.default) == (int, 1)
    assert "beams: Beam width" in pydoc.render_doc(eartune.Model.transcribe)
    for function in (eartune.evaluate, eartune.transcribe, eartune.train):
        with pytest.raises(eartune.OptionError, match="Did you mean beams"):
            function("model", "data", beam=2)
    with pytest.raises(eartune.OptionError, match="no option named 'beams'"):
        eartune.classify("model", "text", beams=2)
    with pytest.raises(TypeError, match="format"):
        eartune.export("model", out="folder")


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_shows_no_python_types(name, cli):
    outcome = cli(*name.split(), "--help")
    assert outcome.code == 0 and "--help" in outcome.out and "<" not in outcome.out


def test_a_switch_that_is_turned_off_overrides_a_config_file(tiny, tmp_path, cli):
    switches = {"lora": True, "class_weights": True, "skip_bad": True, "no_augment": True, "no_eval": True}
    eartune.train(**job("classifier", tiny, tmp_path), **switches, max_steps=1, out=tmp_path / "first")
    eartune.train(config=tmp_path / "first", out=tmp_path / "same")
    eartune.train(config=tmp_path / "first", out=tmp_path / "keywords", **dict.fromkeys(switches, False))
    off = ["--no-lora", "--no-class-weights", "--no-skip-bad", "--augment", "--with-eval"]
    assert cli("train", "--config", tmp_path / "first", "--out", tmp_path / "flags", *off).code == 0
    for run, expected in {"same": True, "keywords": False, "flags": False}.items():
        record = json.loads((tmp_path / run / "run.json").read_text())
        stored = {"no_eval": False} | record["options"] | record["settings"]
        assert {stored[name] for name in switches} == {expected}


def test_a_switch_that_is_off_leaves_its_rival_in_the_config_file(tiny, tmp_path):
    options = job("classifier", tiny, tmp_path)
    (tmp_path / "a.json").write_text(json.dumps({"eval": str(options["data"])}))
    result = eartune.train(
        **options, config=tmp_path / "a.json", no_eval=False, max_steps=1, out=tmp_path / "run"
    )
    assert result.after.rows == 12


def test_result_types_come_without_torch():
    names = (
        "CheckResult, Classification, Evaluation, Export, Segmentation, SpeechScores, TrainResult, Transcript"
    )
    code = f"import sys; from eartune import {names}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("frame", [pandas.read_csv, polars.read_csv])
def test_train_takes_frames_for_all_its_data(frame, tiny, tmp_path):
    options = job("classifier", tiny, tmp_path)
    rows = frame(options.pop("data"))
    result = eartune.train(rows, tmp_path / "run", eval=rows, test=rows, max_steps=1, **options)
    assert result.after.rows == result.tests[0].after.rows == 12


def test_false_leaves_out_an_option_of_train_that_is_no_switch(tiny, tmp_path):
    off = dict.fromkeys(("freeze", "eval", "test", "patience", "lora_rank", "decoder"), False)
    eartune.train(**job("classifier", tiny, tmp_path), **off, max_steps=1, out=tmp_path / "run")
    settings = json.loads((tmp_path / "run" / "run.json").read_text())["settings"]
    assert (settings["freeze"], settings["patience"], settings["lora"]) == (None, None, False)


def test_a_config_files_value_is_checked_only_if_it_is_used(tiny, tmp_path):
    (tmp_path / "a.yaml").write_text("max_steps: -1\nno_eval: true\n")
    options = {**job("classifier", tiny, tmp_path), "config": tmp_path / "a.yaml", "out": tmp_path / "run"}
    with pytest.raises(eartune.OptionError, match="--max-steps is -1"):
        eartune.train(**options)
    assert not (tmp_path / "run").exists()
    assert eartune.train(**options, epochs=1).steps == 3
