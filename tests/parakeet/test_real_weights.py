"""The published models, on real speech. They take 5 GB and about two hours of two cores, so they are opt-in."""

import csv
import os

import numpy as np
import pytest
import soundfile
import srt
from support.parakeet import stock_texts

import eartune
from eartune.audio.clip import FileClip
from eartune.audio.decode import load

TDT, CTC = "nvidia/parakeet-tdt-0.6b-v3", "nvidia/parakeet-ctc-0.6b"
pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not os.environ.get("EARTUNE_LARGE_MODELS"), reason="EARTUNE_LARGE_MODELS is not set"),
]
both = pytest.mark.parametrize("model", [TDT, CTC])


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [row | {"audio": str(path.parent / row["audio"])} for row in csv.DictReader(file)]


@both
def test_untuned_transcripts_are_those_of_transformers(corpora, model):
    paths = [row["audio"] for row in table(corpora / "accented/test.csv")[::6]]
    expected = stock_texts(model, [load(FileClip(path)) for path in paths])
    loaded = eartune.load(model)
    assert [each.text for each in eartune.transcribe(loaded, paths)] == expected
    assert [loaded.transcribe(path).text for path in paths[:4]] == expected[:4]


@both
def test_a_long_recording_is_as_good_as_its_clips(corpora, model):
    audio, loaded = str(corpora / "long/chapter.opus"), eartune.load(model)
    cues = list(srt.parse((corpora / "long/chapter.srt").read_text()))
    clips = [
        {
            "audio": audio,
            "start": cue.start.total_seconds(),
            "end": cue.end.total_seconds(),
            "text": cue.content,
        }
        for cue in cues
    ]
    whole = [{"audio": audio, "text": " ".join(cue.content for cue in cues)}]
    errors = [eartune.evaluate(loaded, rows).wer for rows in (whole, clips)]
    print("whole, and as clips:", errors)
    assert errors[0] <= errors[1] + 0.005


@pytest.mark.parametrize("language", ["fr", "ru"])
def test_a_reading_in_another_language_is_aligned_with_no_option(corpora, tmp_path, language):
    rows = [row for row in table(corpora / "languages/train.csv") if row["language"] == language][:24]
    clips = [load(FileClip(row["audio"])) for row in rows]
    soundfile.write(tmp_path / "reading.wav", np.concatenate(clips), 16_000)
    (tmp_path / "reading.txt").write_text("\n".join(row["text"] for row in rows), encoding="utf-8")
    result = eartune.segment(tmp_path / "reading.wav", tmp_path / "reading.txt", out=tmp_path / "rows")
    print(result)
    assert result.kept_words >= 0.95 * result.words
    assert eartune.evaluate(TDT, result.manifest, language=language).wer < 0.2


@both
def test_one_epoch_cuts_the_error_by_a_tenth(corpora, tmp_path, model):
    rows = table(corpora / "accented/train.csv")
    rows = [rows[place] for place in np.linspace(0, len(rows) - 1, 320).astype(int)]
    (test,) = eartune.train(rows, tmp_path, model=model, epochs=1, test=corpora / "accented/test.csv").tests
    assert test.after.wer <= 0.9 * test.before.wer
    assert test.after.style.punctuation >= 0.8 * test.before.style.punctuation


@both
def test_int8_costs_at_most_half_a_point(corpora, tmp_path, model):
    verify = corpora / "accented/test.csv"
    result = eartune.export(
        model, format="onnx", int8=True, out=tmp_path, verify=verify, max_error_increase=0.5
    )
    assert result.verified.passed
