import json

import pytest
from support.reading import faults, labelled, load, spans, texts, touch, wav_bytes, write

from eartune import DataError
from eartune.data.read import read_scored
from eartune.errors import BadRowsError
from eartune.options import DataOptions


@pytest.mark.parametrize("audio", ["path", "file_name", "audio_filepath"])
@pytest.mark.parametrize("text", ["sentence", "transcription"])
def test_columns_are_found_by_header_and_the_choice_is_shown(tmp_path, audio, text):
    content = f"client_id\t{audio}\tsentence_id\t{text}\tlocale\nabc\ta.mp3\t9f3e\tHallo\tde\n"
    corpus = load(write(tmp_path / "m.tsv", content))
    assert corpus.columns == {"audio": audio, "text": text, "speaker": "client_id", "language": "locale"}
    assert [(e.text, e.speaker, e.language) for e in corpus.examples] == [("Hallo", "abc", "de")]


def test_options_name_columns_by_any_spelling_or_by_number(tmp_path):
    path = write(tmp_path / "m.csv", "audio,text,Clean Text\na.wav,raw,clean\n")
    assert texts(load(path, text_column="clean_text")) == texts(load(path, text_column="3")) == ["clean"]
    with pytest.raises(DataError, match="Its columns are: 'audio', 'text', 'Clean Text'"):
        load(path, text_column="words")


def test_a_true_ambiguity_names_the_option(tmp_path):
    path = write(tmp_path / "m.csv", "a.wav,zero,george\nb.wav,one,theo\n")
    with pytest.raises(DataError, match="--text-column"):
        load(path)
    assert [(e.text, e.speaker) for e in load(path, text_column="2").examples] == [
        ("zero", "george"),
        ("one", "theo"),
    ]


def test_times_without_a_header_still_cut(tmp_path):
    corpus = load(write(tmp_path / "m.csv", "a.wav,0,2.5,the first part\na.wav,2.5,4,the rest\n"))
    assert spans(corpus) == [(0, 2.5), (2.5, 4)]


def test_numbers_without_a_header_that_cannot_be_placed_ask_for_one(tmp_path):
    with pytest.raises(DataError, match="Add a first row"):
        load(write(tmp_path / "m.csv", "a.wav,1,2.5,the first part\na.wav,4,1.5,the rest\n"))


def test_a_repeated_first_row_is_no_header(tmp_path):
    assert (
        len(load(write(tmp_path / "m.csv", "yes,agree\nyes,agree\nnot so,deny\nno way,deny\n")).examples) == 4
    )


def test_row_numbers_do_not_stand_in_for_missing_recordings(tmp_path):
    touch(tmp_path, "1.wav")
    assert load(write(tmp_path / "m.csv", "id,audio,text\n1,gone.wav,hi\n")).columns["audio"] == "audio"


def test_a_label_beside_audio_does_not_make_a_classifier(tmp_path):
    path = write(tmp_path / "m.csv", "audio,text,label\na.wav,pay my bill,billing\n")
    (speech,), (text,) = load(path).examples, load(path, "text").examples
    assert (speech.audio is not None, speech.text, speech.label) == (True, "pay my bill", "billing")
    assert (text.audio, text.text, text.label) == (None, "pay my bill", "billing")
    with pytest.raises(DataError, match="cannot be classified"):
        load(write(tmp_path / "n.csv", "audio,label\na.wav,0\nb.wav,1\nc.wav,0\n"))


def test_a_file_column_beside_labels_is_not_audio(tmp_path):
    assert (
        load(write(tmp_path / "m.csv", "file,text,label\n1.txt,fine film,good\n")).examples[0].audio is None
    )


def test_times_that_say_where_a_cut_clip_came_from_do_not_cut_it_again(tmp_path):
    write(tmp_path / "cut.wav", wav_bytes(1))
    write(tmp_path / "long.wav", wav_bytes(4))
    assert spans(load(write(tmp_path / "a.csv", "audio,text,start,end\ncut.wav,hi,2,3\n"))) == [(None, None)]
    assert spans(load(write(tmp_path / "b.csv", "audio,text,start,end\nlong.wav,hi,2,3\n"))) == [(2, 3)]


def test_task_is_read_only_where_it_means_whisper_s(tmp_path):
    corpus = load(write(tmp_path / "a.csv", "audio,text,task\na.wav,x,Translate\nb.wav,x,\nc.wav,x,sing\n"))
    assert ([e.task for e in corpus.examples], faults(corpus)) == (["translate", None], [("bad_task", 4)])
    assert load(write(tmp_path / "b.csv", "audio,text,task\na.wav,x,reading\n")).examples[0].task is None


def test_json_lines_in_a_json_file_with_keys_that_first_appear_late(tmp_path):
    rows = [{"audio_filepath": "a.wav", "duration": 2.5, "text": "whole"}] * 300
    lines = [*map(json.dumps, rows), '{"audio_filepath": "a.wav", "offset": 1, "duration": 2, "text": 1.50}']
    corpus = load(write(tmp_path / "m.json", "\n".join(["{broken", *lines, '{"audio_filepath": "a.wav"}'])))
    assert (corpus.layout, corpus.examples[0].seconds) == ("NeMo manifest", 2.5)
    assert (spans(corpus)[0], spans(corpus)[-1], texts(corpus)[-1]) == ((0, 2.5), (1, 3), "1.50")
    assert faults(corpus) == [("malformed_row", 1), ("missing_text", 303)]


def test_a_comma_left_at_the_end_of_a_json_line_is_forgiven(tmp_path):
    line = '{"audio": "a.wav", "text": "so,}",}\n'
    assert texts(load(write(tmp_path / "m.jsonl", line * 2))) == ["so,}"] * 2


def test_rows_of_a_json_document_have_their_own_lines(tmp_path):
    text = json.dumps({"data": [{"audio": "a.wav", "text": "a"}, {"audio": "b.wav", "text": "b"}]}, indent=1)
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line == "  {"]
    assert [example.line for example in load(write(tmp_path / "m.json", text)).examples] == lines


def test_json_keyed_by_file(tmp_path):
    touch(tmp_path, "a.wav")
    for content in ('{"a.wav": "hi"}', '{"a": "hi"}', '{"u1": {"wav": "{data_root}/a.wav", "words": "hi"}}'):
        (example,) = load(write(tmp_path / "m.json", content)).examples
        assert (example.audio.path, example.text) == (str(tmp_path / "a.wav"), "hi")


def test_labels_keep_their_spelling_and_type(tmp_path):
    assert labelled(load(write(tmp_path / "a.csv", "text,label\nx,01\ny,NA\n"))) == [("x", "01"), ("y", "NA")]
    assert labelled(load(write(tmp_path / "a.jsonl", '{"text": "x", "label": 1}'))) == [("x", 1)]
    assert labelled(load([tmp_path / "a.csv", tmp_path / "a.jsonl"]))[-1] == ("x", "1")
    corpus = load([("a b", 1.0), ("c d", None), ("", 0), ("e f", 0.5)], label_column="2")
    assert labelled(corpus) == [("a b", 1)]
    assert faults(corpus) == [("missing_label", 2), ("missing_text", 3), ("bad_label", 4)]


@pytest.mark.parametrize("header", ["Urteil,Beitrag\n", "polarity,post\n", "stars,text\n", ""])
def test_two_unusual_columns_are_told_apart_by_content(tmp_path, header):
    rows = [
        ("what a fine day", "language"),
        ("so very dull", "audio"),
        ("lovely", "language"),
        ("no", "audio"),
    ]
    path = write(tmp_path / "m.csv", header + "".join(f"{label},{text}\n" for text, label in rows))
    assert labelled(load(path)) == rows


@pytest.mark.parametrize(
    "header", ["sentence1,sentence2,label\n", "premise,hypothesis,label\n", "text,pair,class\n", ""]
)
def test_pairs(tmp_path, header):
    corpus = load(
        write(tmp_path / "m.csv", header + "a man walks,someone is out and about,1\nit rains,it is dry,0\n")
    )
    assert [(e.text, e.pair, e.label) for e in corpus.examples] == [
        ("a man walks", "someone is out and about", "1"),
        ("it rains", "it is dry", "0"),
    ]


def test_speakers_are_never_mistaken_for_labels(tmp_path):
    with pytest.raises(DataError, match="--audio-column"):
        load(write(tmp_path / "m.csv", "text,speaker\nhello there,ann\n"))


def test_predictions_are_read_as_they_are_written(tmp_path):
    rows = [
        {"file": "test.csv", "line": 2, "audio": "/gone/a.wav", "start": 1.5, "text": "", "hypothesis": "uh"},
        {
            "file": "test.csv",
            "line": 3,
            "text": "e\u0301",
            "hypothesis": "",
            "against": "x",
            "language": "fr",
        },
    ]
    write(tmp_path / "predictions.jsonl", "\n".join(map(json.dumps, rows)))
    for data in (tmp_path / "predictions.jsonl", tmp_path, rows):
        found = [(e.text, e.language, said) for e, said in read_scored(data, DataOptions())]
        assert found == [("", None, "uh"), ("e\u0301", "fr", "")]
    with pytest.raises(BadRowsError, match=r"list:3 .*no hypothesis"):
        read_scored([*rows, {"text": "a"}], DataOptions())
