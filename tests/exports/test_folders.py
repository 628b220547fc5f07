"""An export folder is versioned, and nothing but an earlier export is ever replaced."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import eartune
from eartune.models.devices import is_out_of_memory
from eartune.options import LoadOptions
from eartune.runtimes.registry import load_export
from eartune.writing.ledger import LEDGER
from eartune.writing.output import Output


def test_a_folder_that_is_no_export_is_left_alone(shelf, cli, tmp_path):
    (tmp_path / "export.json").write_text('{"someone": "else"}')
    assert load_export(tmp_path, LoadOptions()) is None
    for out in (tmp_path, tmp_path / "export.json", tmp_path / "export.json" / "below", shelf.source("bert")):
        outcome = cli("export", shelf.source("bert"), "--format", "onnx", "--out", out)
        assert outcome.code == 2 and "--out" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["export.json"]


def test_a_new_export_replaces_the_old_one_and_keeps_the_users_files(shelf, tmp_path):
    out = shelf.copy("ctc", "onnx", tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    eartune.export(shelf.source("bert"), format="torchscript", out=out)
    names = {"README.md", "export.json", "model.pt", "run.py", "tokenizer.json", "notes.txt", LEDGER}
    assert {path.name for path in out.iterdir()} == names
    assert eartune.load(out).classify("cat").label == eartune.load(shelf.source("bert")).classify("cat").label

    (out / "model.onnx").write_text("mine too")
    (out / "run.py").write_text("adapted")
    eartune.export(shelf.source("bert"), format="onnx", out=out)
    kept = {path.name: path.read_text() for path in out.glob("*.bak")}
    assert kept == {"model.onnx.1.bak": "mine too", "run.py.1.bak": "adapted"}
    assert {path.name for path in out.iterdir()} == names - {"model.pt"} | {"model.onnx", *kept}


def staged(out):
    return Output(out, "export").staged()


def test_the_next_export_clears_a_killed_ones_folder_and_spares_a_running_ones(tmp_path):
    killed = tmp_path / ".partial-export-0123abcd"
    killed.mkdir()
    (killed / "model.onnx").write_text("half")
    (tmp_path / ".partial-export-notes").mkdir()
    holds = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    command = [sys.executable, "-c", holds, f"{killed}.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with staged(tmp_path / "out"):
            pass
        assert (killed / "model.onnx").exists()
        other.kill()
    with staged(tmp_path / "out") as running, staged(tmp_path / "second"):
        assert running.is_dir()
    assert {path.name for path in tmp_path.rglob("*")} == {"out", "second", ".partial-export-notes"}


def test_onnxruntime_running_out_of_memory_is_told_from_its_other_errors():
    graph = "g (int64[1] size) => (float[n] zeros) { zeros = ConstantOfShape(size) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {graph}')
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for size, is_memory in ((2**55, True), (-1, False)):
        with pytest.raises(Exception, match="ONNXRuntimeError") as failure:
            session.run(None, {"size": np.array([size])})
        assert is_out_of_memory(failure.value) == is_memory


def test_a_newer_incomplete_or_damaged_export_is_refused(shelf, tmp_path):
    out = shelf.copy("ctc", "onnx", tmp_path / "out")
    (out / "model.onnx").write_bytes(b"cut off")
    with pytest.raises(eartune.ModelError, match="cannot be loaded"):
        eartune.load(out)
    (out / "model.onnx").unlink()
    with pytest.raises(eartune.ModelError, match=r"lacks model\.onnx"):
        eartune.load(out)
    manifest = json.loads((out / "export.json").read_text())
    (out / "export.json").write_text(json.dumps({**manifest, "format_version": 2}))
    with pytest.raises(eartune.ModelError, match="Upgrade eartune"):
        eartune.load(out)


def test_an_export_loads_without_its_readme_and_script(shelf, tmp_path):
    out = shelf.copy("bert", "onnx", tmp_path / "out")
    (out / "README.md").unlink()
    (out / "run.py").unlink()
    assert eartune.load(out).classify("cat").label == eartune.load(shelf.source("bert")).classify("cat").label


def test_an_export_names_no_local_folder(shelf):
    for name in ("export.json", "README.md", "whisper.json"):
        assert str(shelf.folder.parent) not in (shelf.export("whisper", "onnx", int8=True) / name).read_text()


def test_a_missing_runtime_gives_the_install_command(shelf, cli, tmp_path, monkeypatch):
    folder = shelf.export("ctc", "onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    outcome = cli("export", shelf.source("ctc"), "--format", "onnx", "--out", tmp_path)
    assert outcome.code == 2 and "[onnx]" in outcome.err
    with pytest.raises(eartune.OptionError, match=r"\[onnx\]"):
        eartune.load(folder)


@pytest.mark.usefixtures("brief_long_trial")
def test_large_weights_go_into_a_second_file(shelf, tmp_path, monkeypatch):
    monkeypatch.setattr("eartune.runtimes.onnx.write.LARGEST_FILE", 0)
    result = eartune.export(shelf.source("ctc"), format="onnx", out=tmp_path / "out", verify=shelf.speech)
    assert result.verified.identical == 3
    (tmp_path / "out" / "model.onnx.data").unlink()
    with pytest.raises(eartune.ModelError, match=r"lacks model\.onnx\.data"):
        eartune.load(tmp_path / "out")


@pytest.mark.parametrize("format", ["torchscript", "onnx", "ctranslate2"])
def test_a_device_or_precision_that_cannot_be_had_is_refused(shelf, format):
    for option, value in (("device", "cuda:99"), ("device", "tpu"), ("precision", "fp16")):
        with pytest.raises(eartune.OptionError, match=f"--{option}"):
            eartune.load(shelf.export("whisper", format), **{option: value})
