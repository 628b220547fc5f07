import csv
from datetime import timedelta

import jiwer
import pytest
import soundfile
import srt
from support.ctc import save_ctc
from support.longform import RATE, silence
from support.speech import babble
from support.whisper import save_light_whisper

import eartune
from eartune.audio.clip import FileClip
from eartune.audio.decode import load
from eartune.data.read import read
from eartune.data.timed import Cue
from eartune.longform.utterances.from_cues import rows_from_cues
from eartune.options import DataOptions
from eartune.scoring.normalize import normalize


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def lecture(tmp_path):
    """Forty seconds with a cue every two, then a sound and a cue beyond the end."""
    soundfile.write(tmp_path / "talk.wav", babble(41), RATE)
    texts = ["=Sum, of it", *(f"Cue number {number}." for number in range(1, 20))]
    spans = [(2 * at, 2 * at + 1.8, text) for at, text in enumerate(texts)]
    spans += [(40, 41, "[applause]"), (50, 52, "Too late.")]
    cues = [
        srt.Subtitle(0, timedelta(seconds=start), timedelta(seconds=end), text) for start, end, text in spans
    ]
    (tmp_path / "talk.srt").write_text(srt.compose(cues))
    (tmp_path / "talk.txt").write_text("\n".join(texts))
    return tmp_path / "talk.wav", tmp_path / "talk.srt", texts


def test_subtitles_become_a_manifest_that_reads_back(cli, lecture, tmp_path):
    audio, subtitles, texts = lecture
    outcome = cli("segment", audio, subtitles, "--out", tmp_path / "rows", "--json")
    assert (outcome.code, outcome.json["rows"], outcome.json["doubtful"]) == (0, 2, 1)
    examples = read(outcome.json["manifest"], DataOptions()).examples
    assert [example.text for example in examples] == [" ".join(texts[:10]), " ".join(texts[10:])]
    assert [(example.audio.start, example.audio.end) for example in examples] == [(0, 19.8), (20, 39.8)]
    assert table(tmp_path / "rows/manifest.csv")[0]["text"].startswith("'=")
    assert [row["text"] for row in table(tmp_path / "rows/doubtful.csv")] == ["Too late."]
    assert eartune.check(outcome.json["manifest"]).usable == 2


@pytest.mark.parametrize("builder", [save_light_whisper, save_ctc])
def test_the_manifest_trains_as_it_is(tiny, lecture, tmp_path, builder):
    audio, subtitles, _ = lecture
    subtitles.write_text(subtitles.read_text().replace("Cue number", "Cue"))
    rows = eartune.segment(audio, subtitles, out=tmp_path / "rows", max_seconds=4)
    run = eartune.train(rows.manifest, out=tmp_path / "run", model=tiny(builder), language="en", epochs=1)
    assert (run.skipped, run.after.rows > 0) == (0, True)
    assert run.audio_seconds == pytest.approx(rows.seconds * (1 - run.after.rows / rows.rows), rel=0.15)


def test_sounds_are_left_out_and_names_become_speakers(cli, lecture, tmp_path):
    audio, subtitles, texts = lecture
    named = subtitles.read_text().replace("Cue number 3.", "CAPTAIN: (laughs) Cue number 3.")
    subtitles.write_text(named.replace("Cue number 4.", "MATE: Cue number 4."))
    for _ in range(2):  # its own manifest, with the further column, may be written again
        assert "sound description" in cli("segment", audio, subtitles, "--out", tmp_path / "rows").err
    rows = table(tmp_path / "rows/manifest.csv")
    assert " ".join(row["text"] for row in rows) == "'" + " ".join(texts)
    assert [row["text"] for row in rows if row["speaker"].upper() == "CAPTAIN"] == [texts[3]]


def test_cues_are_not_merged_over_long_gaps_or_cut_where_they_overlap():
    cues = [
        Cue(0, 4, "a", 1),
        Cue(4, 9, "b", 2),
        Cue(8, 12, "c", 3),
        Cue(20, 21, "d", 4),
        Cue(25, 60, "e", 5),
    ]
    rows = rows_from_cues(cues, 60, 10)
    assert [(row.text, bool(row.doubt)) for row in rows] == [
        ("a", False),
        ("b c", False),
        ("d", False),
        ("e", True),
    ]


def test_a_model_that_hears_other_words_doubts_every_row(cli, tiny, lecture, tmp_path):
    audio, subtitles, _ = lecture
    for transcript in (subtitles, subtitles.with_suffix(".txt")):
        outcome = cli("segment", audio, transcript, "--out", tmp_path / "rows", "--model", tiny(save_ctc))
        assert outcome.code == 1
        assert "belongs to this recording" in outcome.err
        assert table(tmp_path / "rows/manifest.csv") == []


def test_mistakes_are_explained(tiny, lecture, tmp_path):
    audio, subtitles, _ = lecture
    with pytest.raises(eartune.ModelError, match="CTC model"):
        eartune.segment(
            audio, subtitles.with_suffix(".txt"), out=tmp_path / "rows", model=tiny(save_light_whisper)
        )
    with pytest.raises(eartune.OptionError, match="30 s"):
        eartune.segment(audio, subtitles, out=tmp_path / "rows", max_seconds=45)
    with pytest.raises(eartune.DataError, match=r"gone\.txt"):
        eartune.segment(audio, tmp_path / "gone.txt", out=tmp_path / "rows")
    eartune.segment(audio, subtitles, out=tmp_path / "rows")
    soundfile.write(tmp_path / "other.wav", silence(41), RATE)
    with pytest.raises(eartune.OptionError, match="not overwritten"):
        eartune.segment(tmp_path / "other.wav", subtitles, out=tmp_path / "rows")


@pytest.mark.real
def test_a_real_reading_with_an_unspoken_paragraph(corpora, tmp_path):
    first, second, *_ = srt.parse((corpora / "long/chapter.srt").read_text())
    samples = load(FileClip(str(corpora / "long/chapter.opus"), 0, second.end.total_seconds()))
    soundfile.write(tmp_path / "start.wav", samples, RATE)
    unspoken = (corpora / "long/preamble.txt").read_text().split("\n\n")[1]
    (tmp_path / "start.txt").write_text(f"{first.content} {unspoken} {second.content}")
    result = eartune.segment(tmp_path / "start.wav", tmp_path / "start.txt", out=tmp_path / "rows")
    rows = table(result.manifest)
    assert [" ".join(row["text"] for row in rows[:-1]), rows[-1]["text"]] == [first.content, second.content]
    assert float(rows[-2]["end"]) - 0.3 <= first.end.total_seconds() <= float(rows[-1]["start"]) + 0.3
    assert [row["text"] for row in table(result.review)] == [unspoken]


@pytest.mark.real
def test_whisper_hears_a_real_recording_longer_than_its_window(corpora):
    cues = list(srt.parse((corpora / "long/chapter.srt").read_text()))[:3]
    samples = load(FileClip(str(corpora / "long/chapter.opus"), 0, cues[-1].end.total_seconds()))
    transcript = eartune.transcribe("openai/whisper-tiny", (samples, RATE), words=True, language="en")
    assert jiwer.wer(normalize(" ".join(cue.content for cue in cues)), normalize(transcript.text)) < 0.15
    for cue in cues:
        start, end = cue.start.total_seconds(), cue.end.total_seconds()
        inside = [
            word.word for word in transcript.words if start - 0.3 <= word.start and word.end <= end + 0.3
        ]
        edges = [inside[0], inside[-1]], cue.content.split()[:: len(cue.content.split()) - 1]
        assert normalize(" ".join(edges[0])) == normalize(" ".join(edges[1]))
