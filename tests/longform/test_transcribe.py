import io

import numpy as np
import pytest
import soundfile
import srt
import torch
import webvtt
from support.classifier import save_classifier
from support.ctc import save_ctc
from support.longform import RATE, Listener, noise, talk
from support.speech import babble, write_manifest

import eartune
from eartune.longform.captions import cues_of
from eartune.longform.joining import Part
from eartune.prediction import Prediction, Word
from eartune.results.transcribe import Transcript

SAMPLES, WORDS = talk(3)


@pytest.fixture
def model():
    return eartune.Model(Listener(), "listener")


def write(path, samples=SAMPLES):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE, "FLOAT", format="WAV")
    return path


def subtitles(text, seconds, words=()):
    return Transcript("", _cues=lambda: cues_of([Part(0, 0, seconds, Prediction(text, words))]))


@pytest.mark.parametrize(
    "shape",
    [
        lambda x: x,
        lambda x: x.tolist(),
        lambda x: torch.from_numpy(x)[None],
        lambda x: np.stack([x, x], 1).tolist(),
        lambda x: np.stack([x, x]).tolist(),
        lambda x: (x, RATE),
        lambda x: {"array": x, "sampling_rate": RATE},
    ],
)
def test_one_recording_in_any_shape_gives_one_transcript(model, shape):
    assert model.transcribe(shape(SAMPLES), sampling_rate=RATE).text.split() == WORDS


def test_several_give_a_list_and_a_bad_one_does_not_stop_the_rest(model, tmp_path):
    other, other_words = talk(40, seed=1)
    given = [write(tmp_path / "long.wav", other), tmp_path / "gone.wav", SAMPLES, noise(5)]
    results = eartune.transcribe(model, iter(given), sampling_rate=RATE)
    assert [result.text.split() for result in results] == [other_words, [], WORDS, []]
    assert [bool(result.error) for result in results] == [False, True, False, False]
    assert " ".join(segment.text for segment in results[0].segments) == results[0].text
    with pytest.raises(eartune.DataError, match=r"gone\.wav"):
        model.transcribe(tmp_path / "gone.wav")


def test_outputs_never_overwrite_each_other_or_a_transcript_beside_its_recording(model, tmp_path):
    names = ["a/call.wav", "b/call.wav", "b/call.flac", "folder/deep/call.wav"]
    paths = [write(tmp_path / name, talk(2, seed)[0]) for seed, name in enumerate(names)]
    results = eartune.transcribe(model, [*paths[:3], tmp_path / "folder"], out=tmp_path / "out")
    assert [result.path.read_text().split() for result in results] == [talk(2, seed)[1] for seed in range(4)]
    assert results[3].path == tmp_path / "out/deep/call.txt"
    paths[0].with_suffix(".txt").write_text("mine")
    with pytest.raises(eartune.OptionError, match="your own transcript"):
        eartune.transcribe(model, paths[0], out=tmp_path / "a")


@pytest.mark.parametrize("times_words", [True, False])
def test_subtitles_are_readable_and_load_in_other_parsers(tmp_path, times_words):
    model, (samples, words) = eartune.Model(Listener(times_words=times_words), ""), talk(70)
    files = [
        eartune.transcribe(model, (samples, RATE), format=name, out=tmp_path).path for name in ("srt", "vtt")
    ]
    cues = list(srt.parse(files[0].read_text()))
    assert [cue.content for cue in cues] == [caption.text for caption in webvtt.read(files[1])]
    assert " ".join(cue.content for cue in cues).split() == words
    times = [time.total_seconds() for cue in cues for time in (cue.start, cue.end)]
    assert times == sorted(times)
    assert 0 < min(np.diff(times)[::2]) <= max(np.diff(times)[::2]) <= 7
    assert times[-1] <= len(samples) / RATE + 0.001


def test_an_unusable_folder_is_refused_before_decoding(tmp_path):
    (tmp_path / "file").touch()
    listener = Listener()
    with pytest.raises(eartune.OptionError, match="no folder to write in"):
        eartune.transcribe(eartune.Model(listener, "listener"), (talk(2)[0], RATE), out=tmp_path / "file/out")
    assert listener.batches == []


def test_lines_are_short_and_cues_end_with_sentences():
    sentence = "This is one sentence that takes more than a line, and then ends."
    cues = list(srt.parse(subtitles(" ".join([sentence] * 5), 20).to_srt()))
    assert [cue.content.replace("\n", " ") for cue in cues] == [sentence] * 5
    assert all(len(line) <= 42 for cue in cues for line in cue.content.split("\n"))


@pytest.mark.parametrize("timed", [True, False])
def test_chinese_is_wrapped_without_gaining_spaces(timed):
    text = "今天天气很好，我们一起去公园散步吧。" * 6
    words = tuple(Word(each, 1, at / 6, (at + 1) / 6) for at, each in enumerate(text)) if timed else ()
    lines = [
        line for cue in srt.parse(subtitles(text, 18, words).to_srt()) for line in cue.content.split("\n")
    ]
    assert "".join(lines) == text
    assert max(map(len, lines)) <= 21


def test_markup_in_the_text_stays_text():
    transcript = subtitles("a <b> & c\n\n--> {\\an8}", 2)
    [caption] = webvtt.from_buffer(io.StringIO(transcript.to_vtt()))
    assert caption.raw_text == "a &lt;b&gt; &amp; c --&gt; {\\an8}"
    [cue] = srt.parse(transcript.to_srt())
    assert cue.content.replace("\u2060", "") == "a <b> & c --> {\\an8}"
    assert not any(markup in cue.content for markup in ("<b>", "-->", "{\\"))


def test_words_from_a_model_that_cannot_time_them():
    with pytest.raises(eartune.OptionError, match="cannot time words"):
        eartune.Model(Listener(times_words=False), "").transcribe((SAMPLES, RATE), words=True)


def test_the_command_reports_a_bad_file_and_does_the_rest(tiny, cli, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    paths = [
        write(tmp_path / "a.wav", babble(2)),
        tmp_path / "bad.wav",
        write(tmp_path / "c.wav", babble(33)),
    ]
    outcome = cli("transcribe", tiny(save_ctc), *paths, "--json", "--words")
    assert outcome.code == 1
    assert "bad.wav" in outcome.err
    first, bad, last = outcome.json_lines
    assert [line["audio"] for line in outcome.json_lines] == list(map(str, paths))
    assert first["text"] == eartune.load(tiny(save_ctc)).transcribe(paths[0]).text != ""
    assert bad["error"]
    assert len(last["segments"]) == 2
    assert " ".join(word["word"] for word in last["words"]) == last["text"]
    assert set(last["words"][0]) == {"start", "end", "word", "confidence"}
    assert cli("transcribe", tiny(save_ctc), paths[1]).code == 2
    assert cli("transcribe", tiny(save_ctc), *paths, "--format", "srt").code == 2
    assert list(srt.parse(cli("transcribe", tiny(save_ctc), paths[0], "--format", "srt").out))


def test_each_kind_of_model_refuses_the_other_job(tiny, model):
    classifier = eartune.load(tiny(save_classifier, labels=("yes", "no")))
    assert classifier.classify("a cat") == classifier.classify(["a cat"])[0]
    with pytest.raises(eartune.ModelError, match="classify"):
        classifier.transcribe((SAMPLES, RATE))
    with pytest.raises(eartune.ModelError, match="transcribe"):
        model.classify(["a cat"])


def test_a_stream_gives_each_transcript_before_the_next_is_written(tiny, tmp_path):
    write_manifest(tmp_path, 2)
    clips, out = sorted(tmp_path.glob("*.wav")), tmp_path / "out"
    stream = eartune.transcribe(tiny(save_ctc), clips, out=out, stream=True)
    assert len(stream) == 2 and not out.exists()
    first = next(iter(stream))
    assert list(out.glob("*.txt")) == [first.path]
    assert [first, *stream] == eartune.transcribe(tiny(save_ctc), clips, out=out)


def test_a_missing_file_is_advised_no_option_that_transcribe_lacks(tiny, tmp_path, cli):
    outcome = cli("transcribe", tiny(save_ctc), tmp_path / "gone.wav")
    assert outcome.code == 2 and "does not exist" in outcome.err and "--" not in outcome.err


def test_a_column_of_recordings_gives_a_list(model, tmp_path):
    import datasets
    import pandas
    import pyarrow

    paths = [str(write(tmp_path / f"{seed}.wav", talk(2, seed)[0])) for seed in range(2)]
    expected = [talk(2, seed)[1] for seed in range(2)]
    frame = pandas.DataFrame(
        {"audio": paths, "samples": [talk(2, seed)[0] for seed in range(2)]}, index=[7, 3]
    )
    columns = [frame.audio, frame.samples, frame.audio.unique(), np.array(paths), pyarrow.array(paths)]
    columns += [datasets.Dataset.from_dict({"audio": paths})["audio"], dict(enumerate(paths)).values()]
    for column in columns:
        assert [each.text.split() for each in model.transcribe(column, sampling_rate=RATE)] == expected
    empty, full = model.transcribe(pandas.Series([None, paths[0]]))
    assert "empty" in empty.error and full.text.split() == expected[0]
    assert model.transcribe(frame.audio[:0]) == []
    assert model.transcribe(pandas.Series(SAMPLES), sampling_rate=RATE).text.split() == WORDS
    with pytest.raises(eartune.DataError, match="whole table"):
        model.transcribe(frame)
