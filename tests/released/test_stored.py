"""What a release stored opens whole: runs, checkpoints, spools, caches, config files and exports."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from released import stored
from safetensors.torch import load_file, save_file

import eartune
from eartune.results.scores import Normalizer
from eartune.scoring import rules

# Of the weights' root mean square difference. Other vector instructions move them by about 1e-8.
TOLERANCE = 2e-6

every_release = pytest.mark.parametrize("release", stored.RELEASES)
every_run = pytest.mark.parametrize(("release", "name"), stored.each("runs"))


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def distance(run, other):
    ours, theirs = (load_file(f"{folder}/model/model.safetensors") for folder in (run, other))
    assert ours.keys() == theirs.keys()
    # A key's bias cannot change attention, so its gradient is rounding noise, which Adam magnifies.
    names = [name for name in ours if not name.endswith(("k_proj.bias", "key.bias"))]
    return float(torch.cat([(ours[name] - theirs[name]).flatten() for name in names]).square().mean().sqrt())


def assert_holds(found, expected, where="it"):
    """All of `expected` is in `found`, which may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{where} lacks {key}"
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for place, value in enumerate(expected):
            assert_holds(found[place], value, f"{where}[{place}]")
    else:
        assert found == (pytest.approx(expected, abs=1e-4) if isinstance(expected, float) else expected), (
            where
        )


@every_run
def test_a_half_finished_run_ends_as_the_unbroken_one_did(unpacked, name):
    run, half, whole = unpacked["runs"][name], f"half/{name}", f"finished/{name}"
    result = stored.train(run["options"], half)
    assert (result.resumed_from, result.steps) == (run["stopped_at"], run["result"]["steps"])
    assert result.best_step == run["result"]["best_step"]
    assert stored.losses(half) == pytest.approx(stored.losses(whole), rel=1e-3)
    assert distance(half, whole) < TOLERANCE
    record = read(f"{whole}/model/config.json").get("eartune", {})
    record.pop("format_version", None)
    assert_holds(read(f"{half}/model/config.json").get("eartune", {}), record)


@every_release
@pytest.mark.parametrize("name", ["whisper", "ctc", "encoder-decoder", "classifier"])
def test_a_run_that_lost_its_momentum_ends_elsewhere(unpacked, name):
    run = unpacked["runs"][name]
    checkpoint = Path(f"half/{name}/checkpoints/step-{run['stopped_at']:08d}")
    path, sums = checkpoint / "optimizer.safetensors", read(checkpoint / "checksums.json")
    save_file(
        {key: value * ("exp_avg" not in key or "_sq" in key) for key, value in load_file(path).items()}, path
    )
    sums["sha256"][path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
    (checkpoint / "checksums.json").write_text(json.dumps(sums))
    assert stored.train(run["options"], f"half/{name}").resumed_from == run["stopped_at"]
    assert distance(f"half/{name}", f"finished/{name}") > 10 * TOLERANCE


@every_release
def test_a_run_keeps_its_recipe_when_it_goes_on_and_when_it_is_repeated(unpacked):
    options, before = unpacked["runs"]["whisper"]["options"], read("finished/whisper/run.json")
    further = stored.train(options | {"max_steps": before["planned_steps"] + 1}, "finished/whisper")
    again = eartune.train(config="half/whisper", out="again")
    for result in (further, again):
        settings = read(result.model.parent / "run.json")["settings"]
        assert (result.blend, result.labelling_seconds) == (0, 0)
        assert all(settings[name] == before["settings"][name] for name in ("lr", "window"))


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_run_goes_on_choosing_checkpoints_by_its_own_normaliser(unpacked, monkeypatch):
    def validations(run):
        return [line["wer"] for line in stored.json_lines(f"{run}/metrics.jsonl") if "wer" in line]

    # The stored texts are too plain to tell the versions apart, so today's is made to forgive everything.
    monkeypatch.setitem(rules.OWN, rules.DEFAULT, lambda text, language: "alike")
    run = unpacked["runs"]["ctc"]
    result = stored.train(run["options"], "half/ctc")
    assert (result.after.normalizer, result.best_step) == (Normalizer("basic", 1), run["result"]["best_step"])
    assert validations("half/ctc") == validations("finished/ctc")
    assert stored.train(run["options"], "half/ctc").after == result.after  # from the record as it is now
    with pytest.raises(eartune.OptionError, match="--normalizer was default"):
        stored.train(run["options"], "half/ctc", normalizer="spoken")
    stored.train(run["options"], "new", max_steps=1)
    assert validations("new") == [0]


@every_release
def test_a_frozen_encoders_cache_is_read(unpacked):
    for path in Path("half/ctc-frozen/cache/frozen").iterdir():
        save_file({key: -value for key, value in load_file(path).items()}, path)
    stored.train(unpacked["runs"]["ctc-frozen"]["options"], "half/ctc-frozen")
    assert distance("half/ctc-frozen", "finished/ctc-frozen") > 10 * TOLERANCE


@every_release
@pytest.mark.parametrize("keeps_spool", [True, False])
def test_rows_that_a_stream_will_not_give_again_come_from_the_spool(unpacked, keeps_spool):
    half = "half/text-stream-ended"
    if not keeps_spool:
        shutil.rmtree(f"{half}/spool")
    stored.train(unpacked["runs"]["text-stream-ended"]["options"], half, stream="data/stream-other-end.jsonl")
    assert (distance(half, "finished/text-stream-ended") < TOLERANCE) == keeps_spool


@every_run
def test_a_finished_run_gives_its_result_again_and_its_predictions(unpacked, release, name):
    run, folder = unpacked["runs"][name], f"finished/{name}"
    weights = Path(folder, "model/model.safetensors").read_bytes()
    expected = run["predictions"]
    if (release, name) == ("0.1.0", "whisper-lora"):  # which gave the stand-in's code for its Zulu
        expected = [row | {"language": "zu"} for row in expected]
    assert_holds(stored.predictions(folder, run["options"]), expected)
    result = stored.train(run["options"], folder)
    assert result.resumed_from == result.steps
    # The stored times are among these, and come back only if nothing is trained or decoded again.
    assert_holds(result.to_json(), run["result"])
    assert Path(folder, "model/model.safetensors").read_bytes() == weights


@every_run
def test_a_finished_run_trains_further(unpacked, name):
    run, folder = unpacked["runs"][name], f"finished/{name}"
    steps = run["result"]["steps"]
    Path(folder, "model/README.md").write_text("my card")
    result = stored.train(run["options"], folder, max_steps=steps + 2)
    assert Path(folder, "model/README.md.1.bak").read_text() == "my card"
    assert (result.resumed_from, result.steps) == (steps, steps + 2)
    assert stored.losses(folder)[steps:] == pytest.approx(run["further_losses"], rel=1e-3)


@every_release
def test_whispers_recorded_windows_decide_what_it_says(unpacked):
    run = unpacked["runs"]["whisper"]
    assert stored.predictions("finished/whisper", run["options"], window="full") != run["predictions"]


@pytest.mark.parametrize(("release", "name"), stored.each("configs"))
def test_a_config_file_gives_its_settings(unpacked, name, cli):
    outcome = cli("train", "--config", name, "--out", "configured")
    assert outcome.code == 0, outcome.err
    assert_holds(read("configured/run.json")["settings"], unpacked["configs"][name])


@pytest.mark.parametrize(("release", "name"), stored.each("exports"))
def test_an_export_gives_its_predictions(unpacked, name):
    export = unpacked["exports"][name]
    found = stored.predictions(f"exports/{name}", unpacked["runs"][export["run"]]["options"])
    assert_holds(found, export["predictions"])


@every_release
def test_exports_run_without_importing_transformers_models(unpacked):
    code = """
import sys, numpy, eartune
for folder in sys.argv[1:]:
    model = eartune.load(folder)
    noise = numpy.random.default_rng(0).uniform(-0.1, 0.1, 16_000)
    model.classify("a") if "classifier" in folder else model.transcribe(noise, sampling_rate=16_000)
    assert "transformers.modeling_utils" not in sys.modules, folder  # it takes seconds
"""
    subprocess.run(
        [sys.executable, "-c", code, *(f"exports/{name}" for name in unpacked["exports"])], check=True
    )


@every_release
def test_a_finished_run_is_exported_and_verified_on_its_own_validation_rows(unpacked):
    verified = eartune.export("finished/ctc", format="torchscript", out="again").verified
    assert verified.passed and verified.rows == len(stored.json_lines("finished/ctc/validation.jsonl"))


@every_release
def test_an_export_is_replaced_without_losing_an_edit(unpacked):
    Path("exports/ctc-onnx/run.py").write_text("adapted")
    assert eartune.export("finished/ctc", format="torchscript", out="exports/ctc-onnx").verified.passed
    assert Path("exports/ctc-onnx/run.py.1.bak").read_text() == "adapted"
    assert not Path("exports/ctc-onnx/model.onnx").exists()
