"""Manifests as Label Studio, Lhotse, SpeechBrain, NeMo, `datasets` and Common Voice write them."""

import csv
import gzip
import json

import datasets
import pytest
from support.reading import faults, files, labelled, load, spans, texts, touch, wav_bytes, write

SAID, TIMES = ["we left", "the rain"], [(0.5, 3), (4, 7.5)]


def json_lines(path, rows):
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    return write(path, gzip.compress(content) if path.suffix == ".gz" else content)


def table(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def region(times, label="Speech"):
    return {"start": times[0], "end": times[1], "channel": 0, "labels": [label]}


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_label_studios_flat_exports(tmp_path, suffix):
    touch(tmp_path, "my talk.wav")
    about = {"audio": "/data/upload/1/0a1b2c3d-my%20talk.wav", "annotator": 1, "annotation_id": 1}
    regions = [region(TIMES[0], "Speaker 1"), region((3, 4), "Noise"), region(TIMES[1], "Speaker 2")]
    tasks = [
        about | {"id": 1, "labels": regions, "transcription": ["we went", "rain"], "updated_at": "2024"},
        about | {"id": 1, "labels": regions, "transcription": SAID, "updated_at": "2025"},
        about | {"id": 2, "labels": [region((8, 9))], "transcription": "one", "updated_at": ""},
        about | {"id": 3, "labels": [region(t) for t in TIMES], "transcription": "which?", "updated_at": ""},
        about | {"id": 4, "labels": "", "transcription": "", "annotation_id": "", "updated_at": ""},
    ]
    cells = [[c if isinstance(c, str) else json.dumps(c) for c in task.values()] for task in tasks]
    path = tmp_path / f"export.{suffix}"
    corpus = load(table(path, [tasks[0], *cells]) if suffix == "csv" else write(path, json.dumps(tasks)))
    assert (corpus.layout, texts(corpus), spans(corpus)) == ("Label Studio", [*SAID, "one"], [*TIMES, (8, 9)])
    assert [(e.speaker, e.audio.channel) for e in corpus.examples[:2]] == [
        ("Speaker 1", None),
        ("Speaker 2", None),
    ]
    assert set(files(corpus, tmp_path)) == {"my talk.wav"}
    assert [kind for kind, _ in faults(corpus)] == ["not_speech", "malformed_row"]


def test_label_studios_whole_tasks(tmp_path):
    def result(id, kind, value):
        return {"id": id, "from_name": {"textarea": "words"}.get(kind, kind), "type": kind, "value": value}

    results = [result("n", "labels", region((3, 4), "Noise")), {"type": "relation"}]
    for text, times in reversed(list(zip(SAID, TIMES, strict=True))):
        written = {"start": times[0], "end": times[1], "text": [text]}
        results += [result(text, "labels", region(times)), result(text, "textarea", written)]
    data = {"audio": "/data/local-files/?d=calls/a.wav", "text": "a first draft"}
    tasks = [
        {"data": data, "annotations": [{"result": results}, {"result": [], "was_cancelled": True}]},
        {"data": data, "annotations": [{"result": [result("w", "textarea", {"text": ["all", "of it"]})]}]},
        {"data": data, "annotations": [], "predictions": [{"result": results}]},
    ]
    touch(tmp_path, "calls/a.wav")
    corpus = load(write(tmp_path / "export.json", json.dumps(tasks)))
    assert (texts(corpus), spans(corpus)) == ([*SAID, "all of it"], [*TIMES, (None, None)])
    assert set(files(corpus, tmp_path)) == {"calls/a.wav"}
    assert "1 untranscribed region, 1 unannotated task" in corpus.problems[0].message

    chosen = result("c", "choices", {"choices": ["good"]}) | {"from_name": "sentiment"}
    task = {"data": {"text": "a fine film"}, "annotations": [{"result": [chosen]}]}
    assert labelled(load(write(tmp_path / "films.json", json.dumps([task])))) == [("a fine film", "good")]


RECORDING = {
    "id": "r",
    "sources": [{"type": "file", "channels": [0, 1], "source": "a.wav"}],
    "sampling_rate": 16000,
    "num_samples": 160000,
    "duration": 10.0,
}


def supervision(text, start, duration, channel=0):
    return {
        "id": text,
        "recording_id": "r",
        "start": start,
        "duration": duration,
        "channel": channel,
        "text": text,
    }


def test_lhotse_cuts_count_their_supervisions_from_their_own_start(tmp_path):
    both = [supervision(SAID[0], 0, 2.5, 1), supervision(SAID[1], 3.5, 3.5, 1) | {"speaker": "ann"}]
    cut = {"id": "c", "start": 0.5, "duration": 7, "channel": 1, "recording": RECORDING, "type": "MonoCut"}
    faster = RECORDING | {"transforms": [{"name": "Speed", "kwargs": {"factor": 1.1}}]}
    json_lines(tmp_path / "set_cuts_dev.jsonl.gz", [cut | {"supervisions": both[:1]}])
    cuts = [cut | {"supervisions": both}, cut | {"supervisions": both, "recording": faster}, cut]
    json_lines(tmp_path / "set_cuts_train.jsonl.gz", cuts)
    corpus = load(tmp_path)
    assert (corpus.layout, texts(corpus), spans(corpus)) == ("Lhotse", SAID, TIMES)
    assert [(e.audio.channel, e.speaker) for e in corpus.examples] == [(1, None), (1, "ann")]
    assert faults(corpus) == [("unreadable_audio", 2), ("missing_text", 3)]
    assert texts(load(tmp_path, role="validation")) == SAID[:1]


def test_lhotse_supervisions_beside_recordings_with_a_file_for_each_channel(tmp_path):
    sources = [{"type": "file", "channels": [n], "source": f"{n}.wav"} for n in (0, 1)]
    json_lines(tmp_path / "recordings.jsonl.gz", [RECORDING | {"sources": sources}])
    json_lines(tmp_path / "supervisions.jsonl.gz", [supervision("a", 0.5, 2.5), supervision("b", 4, 3.5, 1)])
    corpus = load(tmp_path)
    assert (files(corpus, tmp_path), spans(corpus)) == (["0.wav", "1.wav"], TIMES)
    assert [example.audio.channel for example in corpus.examples] == [None, None]


def test_speechbrain_counts_samples_at_each_files_own_rate(tmp_path):
    write(tmp_path / "a.wav", wav_bytes(1, rate=8000))
    write(tmp_path / "b.wav", wav_bytes(1))
    header = "ID,duration,wav,start,stop,spk_id,wrd\n"
    rows = "u1,0.5,$data_root/a.wav,2000,6000,s,hi\nu2,0.25,b.wav,2000,6000,s,ho\nu3,1,b.wav,0,0,s,all\n"
    assert spans(load(write(tmp_path / "m.csv", header + rows))) == [
        (0.25, 0.75),
        (0.125, 0.375),
        (None, None),
    ]
    assert spans(load(write(tmp_path / "m.csv", header + "u1,1,a.wav,0,1,s,in seconds\n"))) == [(0, 1)]
    keyed = {
        "u1": {
            "wav": {"file": "{data_root}/a.wav", "start": 2000, "stop": 6000},
            "length": 0.5,
            "words": "hi",
        }
    }
    corpus = load(write(tmp_path / "m.json", json.dumps(keyed)))
    assert (files(corpus, tmp_path), spans(corpus), texts(corpus)) == (["a.wav"], [(0.25, 0.75)], ["hi"])


def test_segments_under_their_recording_or_in_a_table_named_after_it(tmp_path):
    touch(tmp_path, "talk.wav")
    segments = [{"begin_time": a, "end_time": b, "text_tn": t} for t, (a, b) in zip(SAID, TIMES, strict=True)]
    nested = {
        "audios": [
            {"title": "A fine talk on things", "path": "talk.wav", "duration": 9, "segments": segments}
        ]
    }
    for path in (
        write(tmp_path / "all.json", json.dumps(nested)),
        json_lines(tmp_path / "talk.jsonl", segments),
    ):
        corpus = load(path)
        assert (texts(corpus), spans(corpus), files(corpus, tmp_path)) == (SAID, TIMES, ["talk.wav"] * 2)


def test_nemo_durations_and_languages(tmp_path):
    row = {"audio_filepath": "a.wav", "text": "hi", "source_lang": "de", "target_lang": "de-DE"}
    rows = [
        row | {"duration": 2, "target_lang": "en"},
        row | {"offset": 3, "duration": 0},
        row | {"offset": 3, "duration": 1},
        row | {"target_lang": "fr"},
    ]
    corpus = load(json_lines(tmp_path / "m.json", rows))
    assert (spans(corpus), faults(corpus)) == ([(0, 2), (3, None), (3, 4)], [("bad_task", 4)])
    assert [(e.language, e.task) for e in corpus.examples] == [
        ("de", "translate"),
        ("de", None),
        ("de", None),
    ]
    assert spans(load(json_lines(tmp_path / "m.json", rows[:1]))) == [(None, None)]
    assert load([rows[0] | {"translation": "hello"}]).examples[0].task is None


@pytest.mark.parametrize(
    "content",
    [
        "a.wav,a.txt\nb.wav,texts/b.txt\nc.wav,gone.txt\n",
        "audio,transcript_path\na.wav,a.txt\nb.wav,C:\\old\\texts\\b.txt\nc.wav,gone.txt\n",
        '{"audio_filepath": "a.wav", "text": "we left"}\n{"audio_filepath": "b.wav", "text_filepath": "texts/b.txt"}\n'
        '{"audio_filepath": "c.wav", "text_filepath": "gone.txt"}\n',
    ],
)
def test_a_text_cell_may_name_the_file_that_holds_the_text(tmp_path, content):
    write(tmp_path / "a.txt", "we\r\nleft\r\n", "utf-16")
    write(tmp_path / "texts/b.txt", "the rain\n")
    corpus = load(write(tmp_path / "m.csv", content))
    assert (texts(corpus), [kind for kind, _ in faults(corpus)]) == (SAID, ["missing_text"])


def test_a_sentence_that_ends_in_a_files_name_is_no_path(tmp_path):
    assert texts(load(write(tmp_path / "m.csv", "audio,text\na.wav,open notes.txt\n"))) == ["open notes.txt"]


@pytest.mark.parametrize("column", ["audio_file_name", "clip_file_name", "path"])
def test_an_audiofolder_is_split_whatever_its_column_is_called(tmp_path, column):
    touch(tmp_path, "train/a.wav", "test/b.wav")
    write(tmp_path / "metadata.csv", f"{column},text\ntrain/a.wav,hi\ntest/b.wav,ho\n")
    assert (texts(load(tmp_path)), texts(load(tmp_path, role="test"))) == (["hi"], ["ho"])


def test_spontaneous_speech_has_rows_without_a_split_or_a_transcript(tmp_path):
    header = "client_id\taudio_id\taudio_file\tduration_ms\tprompt\ttranscription\tlanguage\tsplit\n"
    rows = [("", "")] * 250 + [("unchecked", ""), ("new", "unassigned"), ("hi", "train"), ("ho", "test")]
    lines = [
        f"c\t{n}\ts-{n}.mp3\t900\tWhy?\t{text}\tScots\t{split}\n" for n, (text, split) in enumerate(rows)
    ]
    write(tmp_path / "sps/ss-corpus-sco.tsv", header + "".join(lines))
    touch(tmp_path / "sps", "audios/s-252.mp3", "ss-reported-audios-sco.tsv")
    corpus = load(tmp_path)
    assert (texts(corpus), files(corpus, tmp_path), faults(corpus)) == (["hi"], ["sps/audios/s-252.mp3"], [])
    assert (corpus.splits, corpus.examples[0].seconds) == (("train", "test"), 0.9)
    assert (texts(load(tmp_path, role="test")), texts(load(tmp_path, split="other"))) == (
        ["ho"],
        ["unchecked", "new"],
    )


def test_class_labels_give_their_names_in_any_role(tmp_path):
    classes = {"language": ["de", "fr"], "speaker": ["ann", "bob"], "split": ["test", "train"]}
    data = datasets.Dataset.from_dict(
        {"path": ["a.wav", "b.wav"], "text": SAID} | {n: [0, 1] for n in classes}
    )
    for name, words in classes.items():
        data = data.cast_column(name, datasets.ClassLabel(names=words))
    data.to_parquet(tmp_path / "rows.parquet")
    for source in (data, tmp_path / "rows.parquet"):
        assert [(e.text, e.language, e.speaker) for e in load(source).examples] == [("the rain", "fr", "bob")]


@pytest.mark.parametrize("place", [0, 40])
def test_a_quoted_cell_may_have_any_number_of_lines(tmp_path, place):
    rows = [(f"short mail {n}", "ab"[n % 2]) for n in range(40)]
    rows.insert(place, ("\n".join(f"Line {n} of a mail, part {n}" for n in range(3000)), "a"))
    assert labelled(load(table(tmp_path / "m.csv", [("text", "label"), *rows]))) == rows


def test_a_quoted_cell_past_the_limit_is_refused_by_it(tmp_path):
    path = write(
        tmp_path / "m.csv", 'text,label\nhi,a\n"' + "a long line, of many\n" * 60_000 + '",b\nho,b\n'
    )
    corpus = load(path)
    assert (texts(corpus), "limit of 1,000,000" in corpus.problems[0].message) == (["hi", "ho"], True)
