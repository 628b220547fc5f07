"""Each folder's script and README, in a process that can import neither eartune nor transformers."""

import json
import re

import pytest
import soundfile
from faster_whisper import WhisperModel
from support.exports import is_text, run_alone
from support.speech import babble

import eartune

FOLDERS = [
    *(
        (name, format)
        for name in ("whisper", "whisper-cached", "ctc", "parakeet-tdt", "joined-bert", "xlnet")
        for format in ("torchscript", "onnx")
    ),
    ("parakeet-ctc", "onnx"),
    ("parakeet-rnnt", "onnx"),
    ("whisper", "ctranslate2"),
]
TEXTS = ["cat", "we see some more rain today"]

RUN_ALL = """
import contextlib, io, json, os, re, runpy
import soundfile, torch

results = []
for folder, arguments in json.loads(sys.argv[1]):
    sys.argv = ["run.py", *arguments]
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as out:
        runpy.run_path(folder + "/run.py", run_name="__main__")
        printed = out.buffer.getvalue().decode()
        os.chdir(folder)
        given = {"texts": arguments}
        if arguments[0].endswith(".wav"):
            clips = [torch.from_numpy(soundfile.read(path, dtype="float32")[0]) for path in arguments]
            given = {"samples": clips[0], "more_samples": clips[1]}
        for code in re.findall("```python(.*?)```", open("README.md", encoding="utf-8").read(), re.S):
            exec(code.replace('"first.wav"', repr(arguments[0])), given)
        shown = out.buffer.getvalue().decode()[len(printed):]
    results.append({"script": printed, "readme": given.get("labels") or given.get("texts") or shown})
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for name, seconds in (("first", 1.2), ("second", 0.45)):
        soundfile.write(folder / f"{name}.wav", babble(seconds, seed=7), 16_000)
    return [str(folder / "first.wav"), str(folder / "second.wav")]


@pytest.fixture(scope="module")
def outputs(shelf, clips):
    jobs = [(str(shelf.export(*key)), TEXTS if is_text(key[0]) else clips) for key in FOLDERS]
    return dict(zip(FOLDERS, json.loads(run_alone(RUN_ALL, json.dumps(jobs))), strict=True))


def one_line(text):
    return " ".join(text.splitlines())


@pytest.mark.parametrize(("name", "format"), FOLDERS[:-1])
def test_the_script_and_the_readme_say_what_the_source_says(shelf, clips, outputs, name, format):
    source, output = eartune.load(shelf.source(name)), outputs[name, format]
    lines = output["script"].split("\n")[:-1]
    if is_text(name):
        results = source.classify(TEXTS)
        expected = [result.label for result in results]
        assert [line.split("\t")[0] for line in lines] == expected
        chances = [float(line.split("\t")[1]) for line in lines]
        assert chances == pytest.approx([result.scores[result.label] for result in results], abs=1e-4)
    else:
        expected = [transcript.text for transcript in source.transcribe(clips)]
        assert lines == list(map(one_line, expected)) and lines[0] != lines[1]
    if format == "torchscript":
        assert output["readme"] == expected


def test_a_ctranslate2_folder_runs_in_stock_faster_whisper_with_the_settings_that_were_tried(
    shelf, clips, outputs
):
    folder, output = shelf.export("whisper", "ctranslate2"), outputs["whisper", "ctranslate2"]
    trials = shelf.result("whisper", "ctranslate2").verified.faster_whisper
    settings = json.loads((folder / "faster_whisper.json").read_text())
    assert settings in [trial.settings for trial in trials]
    assert re.search(r"The settings above .* in stock faster-whisper", (folder / "README.md").read_text())
    segments, _ = WhisperModel(str(folder), "cpu", compute_type="float32").transcribe(clips[0], **settings)
    expected = "".join(segment.text for segment in segments).strip()
    assert output["script"].split("\n")[0] == one_line(expected) != ""
    assert output["readme"].strip() == expected
