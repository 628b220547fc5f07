"""No command loses a file of the user's, and none litters when it is run over its own output."""

import json
import os
import resource
import shutil
import signal

import pytest
from support.ctc import save_ctc
from support.runs import distance, job
from support.speech import write_manifest

import eartune


def backups(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.bak")}


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    options = job("ctc", tiny, folder, rows=8) | {"max_steps": 2}
    eartune.train(**options, out=folder / "run")
    return options | {"out": folder / "run"}


@pytest.fixture
def options(trained, tmp_path):
    """Of a copy of a finished run."""
    return trained | {"out": shutil.copytree(trained["out"], tmp_path / "run")}


def test_training_further_keeps_all_that_the_user_put_in_a_run(options):
    run = options["out"]
    beside = ["model/.git/HEAD", "model/notes.txt", "model/onnx/model.onnx", "cache/frozen/notes.txt"]
    edited = ["model/README.md", "model/tokenizer_config.json", "validation.jsonl"]
    for name in [*beside, *edited, "checkpoints/step-00000002/notes.txt"]:
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text('"mine"')
    (run / "metrics.jsonl").write_text(metrics := (run / "metrics.jsonl").read_text() + "a good run\n")
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | {"note": "mine"}))
    for steps in (3, 4):
        eartune.train(**options | {"max_steps": steps})
    assert all((run / name).read_text() == '"mine"' for name in beside)
    assert json.loads((run / "run.json").read_text())["note"] == "mine"
    assert (run / "checkpoints/step-00000002.1.bak/notes.txt").exists()
    shutil.rmtree(run / "checkpoints")
    assert backups(run) == {f"{name}.1.bak": '"mine"' for name in edited} | {"metrics.jsonl.1.bak": metrics}


def test_a_run_whose_cache_was_deleted_leaves_edits_where_they_are(options):
    run, names = options["out"], ["model/README.md", "predictions.jsonl"]
    for name in names:
        (run / name).write_text("mine")
    shutil.rmtree(run / "cache")
    eartune.train(**options)
    assert [(run / name).read_text() for name in names] == ["mine", "mine"] and not backups(run)


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))


@pytest.mark.parametrize(
    ("name", "damage", "has_ledger"),
    [
        ("model.safetensors", cut, False),
        ("model.safetensors", os.unlink, False),
        ("model.safetensors", zero_the_end, True),
        ("vocab.json", os.unlink, True),
    ],
)
def test_a_damaged_model_is_made_again_from_the_checkpoint(
    trained, options, name, damage, has_ledger, caplog
):
    model = options["out"] / "model"
    damage(model / name)
    if not has_ledger:
        (model / ".eartune-written").unlink()
    assert eartune.train(**options).resumed_from == 2
    assert name in caplog.text and (model / name).exists() and distance(options["out"], trained["out"]) == 0


def test_a_damaged_model_without_a_checkpoint_is_an_error(options):
    cut(options["out"] / "model" / "model.safetensors")
    shutil.rmtree(options["out"] / "checkpoints")
    with pytest.raises(eartune.RunError, match=r"model\.safetensors is damaged, and .* no whole checkpoint"):
        eartune.train(**options)


@pytest.mark.parametrize("command", ["transcribe", "evaluate"])
def test_results_replace_their_own_but_not_the_users_or_a_correction(command, tiny, tmp_path, caplog):
    model, out = eartune.load(tiny(save_ctc)), tmp_path / "out"
    name = "clip-0-0.txt" if command == "transcribe" else "predictions.jsonl"

    def run(seed):
        table = write_manifest(tmp_path / str(seed), 1, seed=seed)
        clip = shutil.copy(table.parent / f"clip-{seed}-0.wav", tmp_path / "clip-0-0.wav")
        getattr(eartune, command)(model, clip if command == "transcribe" else table, out=out)
        return (out / name).read_text()

    out.mkdir()
    (out / name).write_text("mine")
    assert run(1) != run(2)
    (out / name).write_text("corrected")
    run(2)
    assert backups(out) == {f"{name}.1.bak": "mine", f"{name}.2.bak": "corrected"}
    assert f"{name}.1.bak" in caplog.text and f"{name}.2.bak" in caplog.text


@pytest.mark.parametrize(
    ("command", "name"), [("transcribe", "clip-0-1.srt"), ("evaluate", "predictions.jsonl")]
)
def test_a_write_that_fails_halfway_is_named_and_changes_nothing(command, name, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # the limit would cut that short too
    model, out, table = eartune.load(tiny(save_ctc)), tmp_path / "out", write_manifest(tmp_path, 2)
    given = (
        {"audio": tmp_path / "clip-0-1.wav", "format": "srt"} if command == "transcribe" else {"data": table}
    )
    getattr(eartune, command)(model, **given, out=out)
    before = {path: path.read_bytes() for path in out.iterdir()}
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(OSError, match=f"{name} cannot be written: File too large") as failure:
            getattr(eartune, command)(model, **given, out=out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert isinstance(failure.value, eartune.EartuneError)
    assert {path: path.read_bytes() for path in out.iterdir()} == before
