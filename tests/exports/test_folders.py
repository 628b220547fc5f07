"""An export folder is versioned, and nothing but an earlier export is ever replaced."""

import json
import sys

import pytest

import eartune
from eartune.options import LoadOptions
from eartune.runtimes.registry import load_export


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
    names = {"README.md", "export.json", "model.pt", "run.py", "tokenizer.json", "notes.txt"}
    assert {path.name for path in out.iterdir()} == names
    assert eartune.load(out).classify("cat").label == eartune.load(shelf.source("bert")).classify("cat").label

    (out / "model.onnx").write_text("mine too")
    with pytest.raises(eartune.OptionError, match="no part of the export"):
        eartune.export(shelf.source("bert"), format="onnx", out=out)
    assert {path.name for path in out.iterdir()} == names | {"model.onnx"}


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
