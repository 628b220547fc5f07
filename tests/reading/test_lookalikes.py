"""Rows, columns and files that resemble something else, and must not be taken for it."""

import gzip
import logging

import pytest
from support.reading import faults, files, labelled, load, spans, texts, touch, write

from eartune import DataError
from eartune.data.read import read_scored
from eartune.options import DataOptions


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text,audio\nTotal,a\nsum,b.wav\n", ["Total", "sum"]),
        ("text,audio,speaker\n# 1 fan,a.wav\nhi,b.wav,x\n", ["# 1 fan", "hi"]),
        ("audio,text\na.wav,hi\n# odd, but kept\nb.wav,ho\nTotal,2\n", ["hi", "ho"]),
        ("audio,text\na.wav,'-ish, he said'\nb.wav,'- yes\n", ["'-ish, he said'", "- yes"]),
        ("a,Yes\nb,Some more words\n", ["Yes", "Some more words"]),
        ("a|text\nb|Some more words\n", ["text", "Some more words"]),
        ("a.wav,I think so, yes\nb.wav,it is not, no\n", ["I think so, yes", "it is not, no"]),
        ("Transcripts of talk.wav\naudio,text\na.wav,hi\nb.wav,ho\n", ["hi", "ho"]),
        ("file,said,comment\na.wav,good day,too much noise\nb.wav,thank you,\n", ["good day", "thank you"]),
        ("file,words,script\na.wav,2,good day\nb.wav,2,thank you\n", ["good day", "thank you"]),
        ("file,utterance,said\na.wav,u1,good day\nb.wav,u2,thank you\n", ["good day", "thank you"]),
        ("file,text,said\na.wav,1,good day\nb.wav,2,thank you\n", ["1", "2"]),
        ("a.wav\thi you\th i | y o u |\nb.wav\tgo on\tg o | o n |\n", ["hi you", "go on"]),
        ("source_wav,cut_wav,text\nlong.wav,a.wav,hi\nlong.wav,b.wav,ho\n", ["hi", "ho"]),
    ],
)
def test_each_recording_gets_its_own_words(tmp_path, content, expected):
    touch(tmp_path, "a.wav", "b.wav", "long.wav")
    corpus = load(write(tmp_path / "m.csv", content))
    assert (files(corpus, tmp_path), texts(corpus)) == (["a.wav", "b.wav"], expected)


def test_comments_and_totals_are_left_out_aloud(tmp_path, caplog):
    caplog.set_level(logging.INFO, "eartune")
    load(write(tmp_path / "m.csv", "audio,text\na.wav,hi\n#checked\nTotal,1\n"))
    assert "lines [3, 4]" in caplog.text


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("text,audio\nhi,a.wav\nTotal,\n", 3),
        ("audio,text\n,min\na.wav,hi\n", 2),
        (",good day\na.wav,thank you\nb.wav,not at all\n", 1),
    ],
)
def test_a_row_without_its_recording_is_no_total_unit_or_header(tmp_path, content, line):
    assert faults(load(write(tmp_path / "m.csv", content))) == [("missing_audio", line)]


def test_full_names_are_not_taken_for_one_word_transcripts(tmp_path):
    with pytest.raises(DataError, match="--text-column"):
        load(write(tmp_path / "m.csv", "a.wav,yes,Anna Maria\nb.wav,no,Anna Maria\n"))


def test_a_duration_is_no_speaker(tmp_path):
    corpus = load(write(tmp_path / "m.csv", "a.wav,1.0,good day\nb.wav,1.0,thank you\n"))
    assert [example.speaker for example in corpus.examples] == [None, None]


def test_texts_about_files_and_sums_are_rows(tmp_path):
    rows = [("play song.mp3", "music"), ("Total", "sum"), ("#fail", "bad")]
    content = "".join(f"{text},{label}\n" for text, label in rows)
    assert labelled(load(write(tmp_path / "m.csv", "text,label,id\n" + content))) == rows
    scored = read_scored(write(tmp_path / "s.csv", "text,hypothesis\n" + content), DataOptions())
    assert [(example.text, hypothesis) for example, hypothesis in scored] == rows


def test_a_class_called_question_is_no_header(tmp_path):
    rows = [("where is it", "question"), ("thank you", "praise"), ("well done", "praise")]
    assert labelled(load(write(tmp_path / "m.csv", "\n".join(map(",".join, rows))))) == rows


def test_reference_numbers_are_not_scored_against(tmp_path):
    path = write(tmp_path / "s.csv", "reference,text,hypothesis\nR1,hi,hi\nR2,ho,ha\n")
    assert [example.text for example, _ in read_scored(path, DataOptions())] == ["hi", "ho"]


@pytest.mark.parametrize("header", ["from;to", "tmin;tmax", "Start;Ende"])
def test_times_under_unfamiliar_names_cut_aloud(tmp_path, caplog, header):
    path = write(tmp_path / "m.csv", f"audio;{header};text\na.wav;0;1,5;hi\na.wav;2;3;ho\n")
    assert spans(load(path)) == [(0, 1.5), (2, 3)]
    assert "start and end" in caplog.text


@pytest.mark.parametrize(
    ("header", "times"),
    [("from_ms;to_ms", "1000;3000"), ("Beginn;Ende", "1;3"), ("In;Out", "0:00:01;0:00:03")],
)
def test_whole_times_under_unfamiliar_names_cut_too(tmp_path, header, times):
    path = write(tmp_path / "m.csv", f"audio;{header};text\na.wav;{times};hi\na.wav;{times};ho\n")
    assert spans(load(path)) == [(1, 3), (1, 3)]


def test_a_cue_with_a_mistyped_arrow_is_not_read_as_speech(tmp_path):
    touch(tmp_path, "a.wav")
    cues = "1\n00:00:01,000 --> 00:00:02,000\nhi\n\n2\n00:00:03,000 {} 00:00:04,000\nho\n"
    assert texts(load(write(tmp_path / "a.srt", cues.format("—>")))) == ["hi", "ho"]
    (problem,) = load(write(tmp_path / "a.srt", cues.format("-"))).problems
    assert "a.srt:6" in problem.message


def test_a_training_log_is_no_training_split(tmp_path):
    write(tmp_path / "metadata.csv", "file_name,text\na.wav,hi\n")
    write(tmp_path / "train_log.txt", "epoch 1 loss 3\n")
    assert texts(load(tmp_path)) == ["hi"]


def test_a_split_gzipped_in_two_formats_is_read_once(tmp_path):
    write(tmp_path / "train.csv.gz", gzip.compress(b"audio,text\na.wav,hi\n"))
    write(tmp_path / "train.jsonl.gz", gzip.compress(b'{"audio": "a.wav", "text": "hi"}\n'))
    assert texts(load(tmp_path)) == ["hi"]


def test_a_folder_of_rows_beside_the_splits_is_pointed_out(tmp_path, caplog):
    touch(tmp_path, "train/a.wav", "train/a.txt", "more/b.wav", "more/b.txt", "wavs/c.wav")
    assert len(load(tmp_path).examples) == 1
    assert "the recordings in more." in caplog.text


def test_other_numbers_cut_nothing(tmp_path):
    path = write(tmp_path / "m.csv", "audio,low,high,text\na.wav,0,1.5,hi\nb.wav,2,3,ho\n")
    assert spans(load(path)) == [(None, None)] * 2


def test_times_inside_the_audio_object_cut(tmp_path):
    row = '{"audio": {"path": "a.wav", "start_time": 1, "end_time": 2.5}, "sentence": "hi"}\n'
    assert spans(load(write(tmp_path / "m.jsonl", row))) == [(1, 2.5)]


@pytest.mark.parametrize(
    ("encoding", "text"), [("gbk", "你好世界今天天气很好"), ("cp949", "오늘 날씨가 좋아요")]
)
def test_short_chinese_and_korean_are_told_apart(tmp_path, encoding, text):
    assert texts(load(write(tmp_path / "m.csv", f"audio,text\na.wav,{text}\n", encoding))) == [text]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a1|good day|anna\na2|Anna|anna\na3|thank you all|bob\n", ["good day", "Anna", "thank you all"]),
        ("intro|It cost $5 in all|It cost five dollars in all\n", ["It cost five dollars in all"]),
    ],
)
def test_a_third_column_is_the_normalised_text_or_a_speaker(tmp_path, content, expected):
    write(tmp_path / "metadata.csv", content)
    touch(tmp_path / "wavs", "a1.wav", "a2.wav", "a3.wav", "intro.wav")
    assert texts(load(tmp_path)) == expected


def test_an_audiofolder_keeps_its_splits_under_data(tmp_path):
    write(tmp_path / "metadata.csv", "file_name,text\ndata/train/a.wav,hi\ndata/test/a.wav,ho\n")
    touch(tmp_path, "data/train/a.wav", "data/test/a.wav")
    assert (texts(load(tmp_path)), texts(load(tmp_path, role="test"))) == (["hi"], ["ho"])


def test_librispeech_with_subsets_of_any_name(tmp_path):
    touch(tmp_path, "SPEAKERS.TXT", "BOOKS.TXT", "mine/1/2/1-2-0.flac")
    write(tmp_path / "mine/1/2/1-2.trans.txt", "1-2-0 HI\n")
    assert texts(load(tmp_path)) == ["HI"]


def test_a_recording_never_borrows_another_ones_transcript(tmp_path):
    touch(tmp_path, "anna/1.wav", "anna/take.wav", "bob/2.wav")
    for name in ("bob/1.txt", "bob/2.txt", "anna/take.2.txt"):
        write(tmp_path / name, name)
    corpus = load(tmp_path)
    assert texts(corpus) == ["bob/2.txt"]
    assert faults(corpus).count(("missing_text", 0)) == 2


@pytest.mark.parametrize(("content", "text"), [("10 20 or more", "10 20 or more"), ("0 9000000 yes", "yes")])
def test_a_label_file_may_begin_with_spoken_numbers(tmp_path, content, text):
    touch(tmp_path, "a.wav")
    write(tmp_path / "a.lab", content)
    assert texts(load(tmp_path)) == [text]
