import logging
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eartune.audio.clip import FileClip
from eartune.data import holdout
from eartune.data.example import Example


def hold_out(rows, seed, digests=None):
    """Without `digests`, no row is a copy of another."""
    return holdout.hold_out(rows, seed, np.arange(len(rows), dtype=np.uint64) if digests is None else digests)


def speech(speakers, seconds=5.0):
    return [
        Example("a", FileClip(f"/{line}.wav"), seconds, speaker, line=line)
        for line, speaker in enumerate(speakers)
    ]


def texts(labels):
    return [Example(f"text {line}", label=label, line=line) for line, label in enumerate(labels)]


def speakers_of(rows):
    return {row.speaker for row in rows}


def test_a_tenth_is_held_out_by_whole_speakers(caplog):
    caplog.set_level(logging.INFO, "eartune")
    rows = speech([f"s{line % 40}" for line in range(800)])
    training, validation = hold_out(rows, 0)
    assert (len(validation), speakers_of(training) & speakers_of(validation)) == (80, set())
    assert "80 of 800 rows" in caplog.text
    assert "4 speakers" in caplog.text
    assert hold_out(rows, 0) == (training, validation) != hold_out(rows, 1)


@pytest.mark.parametrize(("speakers", "held", "is_whole"), [(5, 48, True), (4, 60, True), (2, 24, False)])
def test_a_speaker_is_held_out_whole_up_to_about_a_quarter(speakers, held, is_whole):
    training, validation = hold_out(speech([f"s{line % speakers}" for line in range(240)]), 0)
    assert (len(validation), speakers_of(training).isdisjoint(speakers_of(validation))) == (held, is_whole)


def test_a_stray_speaker_is_too_little_to_validate_on():
    assert len(hold_out(speech(["main"] * 499 + ["guest"]), 0)[1]) == 50


@pytest.mark.parametrize(
    ("rows", "held"), [(0, 0), (4, 0), (5, 1), (40, 8), (100, 16), (1000, 100), (50_000, 720)]
)
def test_small_data_gives_a_handful_and_large_data_an_hour(rows, held):
    assert len(hold_out(speech([None] * rows), 0)[1]) == held


def test_classes_are_held_out_in_proportion():
    _, validation = hold_out(texts(["a"] * 400 + ["b"] * 100 + ["c"] * 6 + ["d"]), 0)
    counts = Counter(row.label for row in validation)
    assert (counts["a"], counts["b"], counts["c"], counts["d"]) == (40, 10, 1, 0)
    assert len(hold_out(texts([0, 1] * 25_000), 0)[1]) == 3000


def test_rows_that_are_all_one_recording_cannot_be_split():
    assert hold_out(speech([None] * 20), 0, np.zeros(20, np.uint64))[1] == []


@given(
    st.lists(
        st.tuples(st.sampled_from([None, *"abcdefghijkl"]), st.integers(0, 300)), min_size=5, max_size=150
    ),
    st.booleans(),
    st.integers(0, 100),
)
def test_a_split_keeps_order_classes_and_copies(drawn, is_speech, seed):
    names, digests = zip(*drawn, strict=True)
    rows = speech(names) if is_speech else texts(names)
    training, validation = hold_out(rows, seed, np.array(digests, np.uint64))
    lines = [[row.line for row in side] for side in (training, validation)]
    assert lines == [sorted(side) for side in lines]
    assert sorted(lines[0] + lines[1]) == list(range(len(rows)))
    assert {digests[line] for line in lines[0]}.isdisjoint(digests[line] for line in lines[1])
    assert {row.label for row in training} == {row.label for row in rows}
    assert len(validation) <= len(rows) / 2
