import pytest
import soundfile
import srt
from support.longform import RATE
from support.speech import babble

import eartune

SECONDS = 33


@pytest.mark.parametrize(
    ("name", "format"),
    [
        *((name, format) for name in ("whisper", "ctc", "joined-bert") for format in ("torchscript", "onnx")),
        ("whisper", "ctranslate2"),
    ],
)
def test_an_export_hears_a_long_recording_as_its_source_does(shelf, name, format, tmp_path):
    if format != "torchscript":
        pytest.importorskip("onnxruntime" if format == "onnx" else format)
    audio = tmp_path / "talk.wav"
    soundfile.write(audio, babble(SECONDS), RATE)
    source = eartune.transcribe(shelf.source(name), audio, language="en")
    exported = eartune.transcribe(
        shelf.export(name, format), audio, language="en", format="srt", out=tmp_path / "subtitles"
    )
    assert len(source.segments) > 1
    assert [each.text for each in exported.segments] == [each.text for each in source.segments]
    cues = list(srt.parse(exported.path.read_text("utf-8")))
    assert cues[0].start.total_seconds() < SECONDS / 2 < cues[-1].end.total_seconds() <= SECONDS + 0.1
