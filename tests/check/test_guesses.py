"""What was only guessed at must not pass as data."""

import json

import pytest
from support.ctc import save_ctc
from support.reading import faults, load, write
from support.speech import babble

import eartune
from eartune import DataError
from eartune.data.audit.lookalikes import constant_transcript, nothing_to_learn, odd_transcripts


def rows_of(texts):
    return [{"audio": babble(2, n), "sampling_rate": 16_000, "text": text} for n, text in enumerate(texts)]


def found(result):
    return {
        (problem.kind, problem.severity)
        for problem in result.problems
        if problem.kind != "annotation_markers"
    }


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("clips/0413.wav", "text_is_path"),
        ("C:\\My files\\talk 1.docx", "text_is_path"),
        ("/data/texts/0413", "text_is_path"),
        ("00:00:03.250", "text_is_times"),
        ("[00:01] we left", "text_is_times"),
        ("Ann Lee 0:00:12 we left", "text_is_times"),
        ("0:00 we left 0:05 the rain", "text_is_times"),
        ("we left the harbour before noon #00:00:05-3#", "text_is_times"),
        ("Ann\t3,5\twe left", "text_is_times"),
        ("1 0.50 3.20 we left", "text_is_times"),
        ('["we left", "the rain"]', "text_is_json"),
        ("[{'text': 'we left'}]", "text_is_json"),
        ('{"text": "we left"}', "text_is_json"),
        ("[12, 7, 301]", "text_is_json"),
    ],
)
def test_a_column_of_something_else_is_an_error_and_one_such_row_a_warning(text, kind):
    assert found(eartune.check(rows_of([text] * 2))) == {(kind, "error")}
    assert found(eartune.check(rows_of([text] * 2), text_column="text")) == {(kind, "warning")}
    assert found(eartune.check(rows_of([text, "we left", "the rain"]))) == {(kind, "warning")}


@pytest.mark.parametrize(
    ("text", "kind"),
    [("3.25", "text_is_code"), ("spk_01", "text_is_code"), ("ANNA: we left", "text_names_speakers")],
)
def test_what_may_be_said_is_pointed_out_only_in_most_rows(text, kind):
    assert found(eartune.check(rows_of([text] * 2))) == {(kind, "warning")}
    assert found(eartune.check(rows_of([text, "we left", "the rain"]))) == set()


def test_ordinary_transcripts_are_not_suspected():
    texts = [
        "10:30",
        "1.50",
        "007",
        "and/or",
        "open report.txt",
        "at 10:30 we left",
        "[noise] hi [laugh]",
        "{breath}",
    ]
    texts += ["'tis the dogs'", "3.14 is not 3.15", "[1]", "example.com", "b'gosh", '["sic] said he']
    assert odd_transcripts(load(rows_of(texts)).examples, False) == {}


def test_a_recordings_length_is_no_transcript():
    assert found(eartune.check(rows_of(["32000"]))) == {("text_is_length", "error")}
    assert found(eartune.check(rows_of(["32100"]))) == set()


def test_one_transcript_for_every_row_is_pointed_out():
    assert found(eartune.check(rows_of(["TODO"] * 8))) == {("constant_transcript", "warning")}
    assert ("no_transcripts", "warning") in found(eartune.check(rows_of([""] * 2)))
    assert found(eartune.check(rows_of(["yes", "no"] * 4))) == set()


def test_a_class_for_nearly_every_row(tmp_path):
    lines = "".join(f"the sentence number {n},{chr(97 + n) * 3}\n" for n in range(20))
    assert found(eartune.check(write(tmp_path / "a.csv", "text,label\n" + lines))) == {
        ("class_per_row", "warning")
    }
    with pytest.raises(DataError, match="nearly every row"):
        eartune.check(write(tmp_path / "b.csv", "text,author\n" + lines))


@pytest.mark.parametrize(
    ("columns", "is_unused"),
    [
        ({"start_sample": 0, "end_sample": 800}, True),
        ({"clipStart": 1.5}, True),
        ({"time": "0:01-0:03"}, True),
        ({"segments": [[0, 1], [2, 3]]}, True),
        ({"channel": "agent"}, True),
        ({"side": "B"}, True),
        ({"speed": 0.9}, True),
        ({"start_date": 2024, "channels": 2, "segment": "Benchmark", "track": 3, "timestamp": 1.7e9}, False),
        ({"start": 1, "end": 2, "start_sample": 16_000}, False),
    ],
)
def test_a_column_that_would_change_the_audio_is_used_or_named(tmp_path, columns, is_unused):
    path = write(tmp_path / "m.jsonl", json.dumps({"audio": "a.wav", "text": "hi"} | columns))
    assert faults(load(path)) == [("unused_column", 0)] * is_unused


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("talk.ctm", "talk 1 0.50 0.30 we\ntalk 1 0.80 0.30 left\n"),
        ("talk.out", "SPEAKER talk 1 0.50 2.70 <NA> <NA> A <NA> <NA>\n" * 2),
        ("talk.trs", '<?xml version="1.0"?>\n<Turn speaker="a, b">we left, then</Turn>\n'),
        ("talk.cha", "@UTF8\n@Begin\n*CHI:\twe left .\n*CHI:\tthe rain .\n"),
        ("job.log", "INFO\tstarted the job\nINFO\tended the job\n"),
        ("notes.foo", "we left the harbour;north\nthe rain began;south\n"),
        ("talk.json", json.dumps({"text": "we left the harbour", "language": "en", "segments": []})),
        ("text", "we left\tat noon\nthe rain\tat one\n"),
    ],
)
def test_an_unknown_file_is_refused(tmp_path, name, content):
    with pytest.raises(DataError):
        eartune.check(write(tmp_path / name, content))


def test_markers_are_counted_and_taught_only_on_request(tiny, tmp_path):
    rows = rows_of(["[noise] a cat", "a <unk> cat [noise]"])
    (problem,) = eartune.check(rows).problems
    assert "3 annotation markers in 2 rows" in problem.message
    assert "[noise] (2), <unk> (1)" in problem.message

    def weights(name, data, **options):
        run = eartune.train(
            data, out=tmp_path / name, model=tiny(save_ctc), max_steps=1, no_eval=True, **options
        )
        return (run.model / "model.safetensors").read_bytes()

    plain = weights("plain", rows_of(["a cat"] * 2))
    assert weights("marked", rows) == plain != weights("kept", rows, keep_markers=True)


@pytest.mark.real
def test_real_corpora_raise_no_false_alarm(corpora):
    tables = sorted(corpora.glob("*/*.csv"))
    assert len(tables) > 10
    for path in tables:
        corpus = load(path)
        rows = corpus.examples
        is_speech = rows[0].audio is not None
        suspected = [*odd_transcripts(rows, False).values(), *nothing_to_learn(rows), *corpus.problems]
        assert [*suspected, *(constant_transcript(rows) if is_speech else ())] == [], path
