"""Praat, ELAN, Audacity and STM. The first two are written by their own libraries."""

import pympi
import pytest
from praatio import textgrid
from support.reading import faults, files, load, spans, texts, touch, write

from eartune import DataError

SAID = [(0.5, 3.25, 'we "left"', "A"), (4.0, 7.5, "über 1984", "B")]


def heard(corpus):
    return [(e.audio.start, e.audio.end, e.text, e.speaker) for e in corpus.examples]


def grid(path, tiers, form="long_textgrid"):
    made = textgrid.Textgrid()
    for name, entries in tiers.items():
        made.addTier(textgrid.IntervalTier(name, entries, 0, 12))
    made.addTier(textgrid.PointTier("bells", [(1.0, "ding")], 0, 12))
    touch(path.parent, f"{path.stem}.wav")
    made.save(str(path), form, includeBlankSpaces=True)
    return path


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_a_textgrid_gives_a_row_for_each_stretch_with_text(tmp_path, form, encoding):
    path = grid(tmp_path / "talk.TextGrid", {row[3]: [row[:3]] for row in reversed(SAID)}, form)
    write(path, path.read_text("utf-8").rstrip().replace("\n", "\r\n"), encoding)
    for data in (tmp_path, path, tmp_path / "talk.wav"):
        assert (heard(load(data)), faults(load(data))) == (SAID, [])


def test_a_cut_off_textgrid_is_refused(tmp_path):
    path = grid(tmp_path / "talk.TextGrid", {"A": [row[:3] for row in SAID]}, "short_textgrid")
    write(path, path.read_text("utf-8").partition('"über')[0])
    assert "ends early" in load(tmp_path).problems[0].message


def test_tiers_of_analysis_are_not_speakers(tmp_path):
    tiers = {"Ann - words": [(0, 1, "we"), (1, 2, "left")], "Ann - phones": [(0, 1, "W IY")]}
    assert heard(load(grid(tmp_path / "a.TextGrid", tiers))) == [(0, 1, "we", "Ann"), (1, 2, "left", "Ann")]
    path = grid(tmp_path / "b.TextGrid", tiers | {"Ann": [(0, 2, "we left")]})
    assert (texts(load(path)), faults(load(path))) == (["we left"], [("unread_tier", 0)])
    assert texts(load(path, tier="* - phones")) == ["W IY"]
    assert "Ann - words" in load(path, tier=["Bob"]).problems[0].message


@pytest.mark.parametrize(
    ("tiers", "speakers", "unread"),
    [
        ({"English": "a b", "transcription": "we left", "speaker": "Ann Bob"}, ["Ann", "Bob"], "English"),
        ({"ORT-MAU": "we left", "KAN-MAU": "wi: lEft", "MAU": "w l"}, ["ORT-MAU"] * 2, "KAN-MAU, MAU"),
        ({"silences": "sounding sounding silent", "Ann": "we left sil <p:> #"}, ["Ann"] * 2, "silences"),
    ],
)
def test_tiers_over_the_same_stretches_and_pauses_are_not_speech(tmp_path, tiers, speakers, unread):
    entries = {
        name: [(n, n + 1, text) for n, text in enumerate(said.split())] for name, said in tiers.items()
    }
    corpus = load(grid(tmp_path / "a.TextGrid", entries))
    assert heard(corpus) == [(0, 1, "we", speakers[0]), (1, 2, "left", speakers[1])]
    assert corpus.problems[-1].message.endswith(f": {unread}.")


def test_an_aligners_grid_does_not_displace_the_sentence(tmp_path):
    grid(tmp_path / "a.TextGrid", {"words": [(0, 1, "we"), (1, 2, "left")]})
    write(tmp_path / "a.lab", "We left.")
    assert texts(load(tmp_path)) == ["We left."]


def test_elan_tiers_are_speakers_and_their_translations_are_not_read(tmp_path):
    document = pympi.Eaf()
    document.add_linguistic_type("note", "Symbolic_Association", timealignable=False)
    document.add_linked_file("file:///C:/field/day%201.wav", mimetype="audio/x-wav")
    for start, end, text, speaker in SAID:
        document.add_tier(speaker if speaker == "A" else "second", part=None if speaker == "A" else speaker)
        document.add_annotation(
            speaker if speaker == "A" else "second", int(start * 1000), int(end * 1000), text
        )
    document.add_tier("French", "note", parent="A")
    document.add_ref_annotation("French", "A", 600, "nous sommes partis")
    document.to_file(tmp_path / "session.eaf")
    touch(tmp_path, "day 1.wav")
    for data in (tmp_path, tmp_path / "session.eaf"):
        assert (heard(load(data)), faults(load(data))) == (SAID, [("unread_tier", 0)])
    assert heard(load(tmp_path, tier="French")) == [(0.5, 3.25, "nous sommes partis", "French")]


def test_elan_transcripts_may_hang_from_a_tier_of_ids_and_start_late_in_the_recording(tmp_path):
    document = pympi.Eaf()
    document.add_linguistic_type("note", "Symbolic_Association", timealignable=False)
    document.add_linked_file("talk.wav", mimetype="audio/x-wav", time_origin=2000)
    document.add_tier("ref@Ann")
    document.add_annotation("ref@Ann", 500, 1500, "talk.001")
    for name, text in (("tx@Ann", "we left"), ("fr@Ann", "partis")):
        document.add_tier(name, "note", parent="ref@Ann")
        document.add_ref_annotation(name, "ref@Ann", 600, text)
    document.to_file(tmp_path / "talk.eaf")
    touch(tmp_path, "talk.wav")
    assert heard(load(tmp_path)) == [(2.5, 3.5, "we left", "Ann")]


@pytest.mark.parametrize(
    ("content", "speakers"),
    [
        ("0.500000\t3.250000\twe left\n\\\t100.0\t900.0\n3.3\t3.9\t\n4.000000\t7.500000\t1984\n", [None] * 2),
        ("0,5\t3,25\twe left\n4\t7,5\t1984\n", [None] * 2),
        ("0.5 3.25 we left\n4.0 7.5 1984\n", [None] * 2),
        ("[00:00.500 --> 00:03.250]  we left\n[00:04.000 --> 00:07.500]  1984\n", [None] * 2),
        (
            "A\t\t00:00:00.500\t0.5\t00:00:03.250\t3.25\t00:00:02.750\t2.75\twe left\n"
            "B\t\t00:00:04.000\t4.0\t00:00:07.500\t7.5\t00:00:03.500\t3.5\t1984\n",
            ["A", "B"],
        ),
        ("tx\tAnn\t500\t3250\t2750\twe left\ntx2\tBob\t4000\t7500\t3500\t1984\n", ["Ann", "Bob"]),
        ("A\t\t0.5\t3.25\twe left\ttalk.eaf\nB\t\t4.0\t7.5\t1984\ttalk.eaf\n", ["A", "B"]),
        ("0.5\t3.25\tA\twe left\n4.0\t7.5\tB\t1984\n", ["A", "B"]),
        ("tmin\ttier\ttext\ttmax\n0.5\tA\twe left\t3.25\n4\tB\t1984\t7.5\n", ["A", "B"]),
        ("Begin Time - msec\tEnd Time - msec\tA\tB\n500\t3250\twe left\t\n4000\t7500\t\t1984\n", ["A", "B"]),
    ],
)
def test_lists_of_labels(tmp_path, content, speakers):
    touch(tmp_path, "talk.wav")
    for data in (write(tmp_path / "talk.txt", content), tmp_path):
        assert heard(load(data)) == [(0.5, 3.25, "we left", speakers[0]), (4, 7.5, "1984", speakers[1])]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", '"A","",0.5,3.25,2.75,"we, left"\n"B","",4.0,7.5,3.5,"1984"\n'),
        (
            "csv",
            '"Begin Time - msec","End Time - msec","A","B"\n500,3250,"we, left",""\n4000,7500,"","1984"\n',
        ),
        ("csv", "My notes\n\nstart;end;speaker;text\n0,5;3,25;A;we, left\n4;7,5;B;1984\n"),
        ("tsv", "0.5\t3.25\twe, left\tA\n4.0\t7.5\t1984\tB\n"),
    ],
)
def test_labels_in_a_table_named_after_their_recording(tmp_path, suffix, content):
    expected = [(0.5, 3.25, "we, left", "A"), (4, 7.5, "1984", "B")]
    touch(tmp_path, "one.wav", "two.wav")
    for name in ("one", "two"):
        assert heard(load(write(tmp_path / f"{name}.{suffix}", content))) == expected
    assert files(load(tmp_path), tmp_path) == ["one.wav"] * 2 + ["two.wav"] * 2


def test_audacitys_point_labels_are_counted_and_hold_no_speech(tmp_path):
    touch(tmp_path, "talk.wav")
    corpus = load(
        write(tmp_path / "talk.txt", "0.500000\t0.500000\tPart 1\n1.0\t3.0\tplay a.mp3\n3.5\tPart 2\n")
    )
    assert (texts(corpus), "2 point labels" in corpus.problems[0].message) == (["play a.mp3"], True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0.5\twe left\n4.0\tthe rain\n", "only points"),
        ("A\t\t0.5\t2.7\twe\nA\t\t4.0\t3.5\tleft\n", "duration"),
    ],
)
def test_labels_without_their_ends_give_no_rows(tmp_path, content, cause):
    touch(tmp_path, "talk.wav")
    corpus = load(write(tmp_path / "talk.txt", content).parent)
    assert (corpus.examples, cause in corpus.problems[0].message) == ([], True)


def test_a_label_with_bad_times_is_named_and_a_sentence_with_numbers_is_no_label(tmp_path):
    touch(tmp_path, "a.wav", "b.wav")
    write(tmp_path / "a.txt", "0\t1\tone\n1\t2\ttwo\n2\tx\tthree\n")
    write(tmp_path / "b.txt", "1.5 2.5 or more")
    corpus = load(tmp_path)
    assert (texts(corpus), "a.txt:3" in corpus.problems[0].message) == (["1.5 2.5 or more"], True)


STM = """;; CATEGORY "0" "" ""
talk 1 inter_segment_gap 0.00 0.50 <o,,unknown> ignore_time_segment_in_scoring
talk 1 A 0.50 3.25 <o,f0,male> we(2) { left / leaved } (uh) (%HESITATION) (talk-0.5-3.25-F0_M-A)
talk 1 B 3.25 4.00 <o,f0,male>
other 1 B 4.00 7.50 <unk> rain
other 1 B 8 soon words
"""


def test_stm_lists_several_recordings_and_ted_lium_keeps_them_apart(tmp_path):
    touch(tmp_path, "sph/talk.sph", "sph/other.sph")
    for data in (write(tmp_path / "stm/all.stm", STM), tmp_path / "stm", tmp_path):
        corpus = load(data)
        assert (corpus.layout, files(corpus, tmp_path)) == ("STM", ["sph/talk.sph", "sph/other.sph"])
        assert (texts(corpus), spans(corpus)) == (
            ["we left uh <HESITATION>", "<unk> rain"],
            [r[:2] for r in SAID],
        )
        assert [example.speaker for example in corpus.examples] == ["A", "B"]
        assert faults(corpus) == [("bad_time", 6), ("not_speech", 0)]


def test_annotations_without_their_recording_are_not_texts_to_classify(tmp_path):
    with pytest.raises(DataError, match="holds times"):
        load(write(tmp_path / "a.txt", "A\t0.5\t3.25\twe left\nA\t4.0\t7.5\tthe rain began\n"))
    with pytest.raises(DataError, match="no recording"):
        load(write(tmp_path / "a.eaf", "<ANNOTATION_DOCUMENT/>"))
