"""Paths, folders and cues that must cost no traceback, no recording and no wrong row."""

import os

import pytest
import soundfile
from support.longform import RATE, Listener, talk

import eartune
from eartune.data.timed import Cue
from eartune.inference.model import Model
from eartune.inference.recordings import recordings_of
from eartune.longform.captions import LONGEST_CUE, cues_of
from eartune.longform.joining import Part
from eartune.longform.utterances.from_cues import rows_from_cues
from eartune.prediction import Prediction


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", talk(3)[0], RATE)
    (tmp_path / "a.srt").write_text("1\n00:00:00,000 --> 00:00:02,000\nHello there\n")
    return tmp_path


def cues(*spans):
    return [Cue(start=start, end=end, text="some words", line=1) for start, end in spans]


def test_a_cue_is_not_cut_short_by_one_inside_it():
    rows = rows_from_cues(cues((0, 22), (4, 5), (26, 28)), 30, 20)
    assert [(row.start, row.end, bool(row.doubt)) for row in rows] == [
        (0, 22, True),
        (4, 5, True),
        (26, 28, False),
    ]


def test_rolling_captions_and_an_interjection_within_a_row_are_kept():
    assert not any(row.doubt for row in rows_from_cues(cues((0, 6), (3, 9), (6, 12)), 30, 5))
    assert [row.doubt for row in rows_from_cues(cues((0, 9), (4, 5)), 30, 20)] == [""]


def test_a_lone_word_does_not_stay_on_screen():
    (cue,) = cues_of([Part(0, 0, 28, Prediction("hello"))])
    assert cue.end - cue.start == LONGEST_CUE


def test_linked_folders_are_searched_and_loops_are_not(here):
    for name in ("calls/own", "elsewhere"):
        (here / name).mkdir(parents=True)
        (here / name / "b.wav").touch()
    (here / "calls/linked").symlink_to(here / "elsewhere")
    (here / "calls/own/loop").symlink_to(here / "calls")
    (here / "calls/own/up").symlink_to(here)
    assert [each.place.as_posix() for each in recordings_of("calls", None)] == ["linked/b.wav", "own/b.wav"]


@pytest.mark.parametrize("name", ["~no-such-user.wav", "x" * 300 + ".wav"], ids=["tilde", "long"])
def test_an_odd_name_does_not_stop_the_others(here, name):
    good, bad = eartune.transcribe(Model(Listener(), "listener"), ["a.wav", name], out="~no-such-user")
    assert good.path.is_file()
    assert bad.error


def test_a_folder_in_the_way_of_the_text_is_named(here):
    (here / "out/a.txt").mkdir(parents=True)
    with pytest.raises(eartune.OptionError, match="is a folder"):
        eartune.transcribe(Model(Listener(), "listener"), "a.wav", out="out")


def test_segment_names_mistakes(here):
    with pytest.raises(eartune.OptionError, match="no folder to write in"):
        eartune.segment("a.wav", "a.srt", out="a.srt/rows/a")
    with pytest.raises(eartune.DataError, match="path of its file"):
        eartune.segment("a.wav", ["Hello there"], out="rows")
    with pytest.raises(eartune.DataError, match="not UTF-8"):
        eartune.segment(os.fsdecode(b"caf\xe9.wav"), "a.srt", out="rows")


def test_segmenting_again_keeps_what_was_mended(here):
    manifest = eartune.segment("a.wav", "a.srt", out="rows").manifest
    manifest.write_text(manifest.read_text().replace("Hello", "Hullo"))
    for _ in range(2):
        eartune.segment("a.wav", "a.srt", out="rows")
    assert sorted(path.name for path in manifest.parent.glob("[!.]*")) == [
        "doubtful.csv",
        "manifest.csv",
        "manifest.csv.1.bak",
    ]
    assert "Hullo" in (here / "rows/manifest.csv.1.bak").read_text()
    assert "Hello" in manifest.read_text()
