"""Which rows `label` trusts."""

import pytest

from eartune.jobs.label import doubts
from eartune.jobs.label.journal import Heard
from eartune.jobs.label.stretches import Stretch

ENGLISH = "We left the harbour before the rain came in over the hills."
CHINESE = "我们在下雨之前离开了那个港口。"


def row(text=ENGLISH, confidence=0.9, language="en", seconds=5.0, spoken=4.0, stopped=False, second=None):
    stretch = Stretch(0, None, 0.0, seconds, spoken, "")
    opinion = None if second is None else Heard(second, 0.9, None, False)
    return doubts.Row(stretch, Heard(text, confidence, language, stopped), opinion)


def kept(rows, min_confidence=None):
    doubts.judge(rows, min_confidence)
    return [each.heard.confidence for each in rows if not each.doubt]


@pytest.mark.parametrize(
    ("odd", "doubt"),
    [
        (row(""), doubts.NO_WORDS),
        (row("... ♪"), doubts.NO_WORDS),
        (row(stopped=True), doubts.LOOPS),
        (row("We left, and so on, and so on, and so on, and so on, at last."), doubts.LOOPS),
        (row("No, no, no, no, we left the harbour before the rain came."), ""),
        (row("Thank you."), doubts.TOO_LITTLE),
        (row("Yes.", spoken=0.5), ""),
        (row("4 8 1 5 1 6"), ""),
        (row(seconds=1.0, spoken=1.0), doubts.TOO_MUCH),
        (row(spoken=0.0), ""),
        (row(language="cy"), doubts.STRAY),
        (row(second="we left the harbor before the rain came in over the hill"), ""),
        (
            row(
                "We left at 10:45 with 716 people.",
                second="WE LEFT AT TEN FORTY FIVE WITH SEVEN SIXTEEN PEOPLE",
            ),
            "",
        ),
        (row(second="we lift a barber for the reign game"), doubts.DISAGREES),
        (row(second=""), doubts.DISAGREES),
        (row(confidence=0.6), doubts.UNCONFIDENT),
    ],
)
def test_one_odd_row_among_ordinary_ones(odd, doubt):
    assert len(kept([odd, *(row() for _ in range(30))])) == 30 + (not doubt)
    assert odd.doubt == doubt


def test_each_language_is_judged_by_its_own_confidence_and_rate():
    english, chinese = [0.98, 0.97, 0.96, 0.95, 0.94], [0.8, 0.75, 0.7, 0.65, 0.6]
    rows = [row(confidence=each) for each in english] + [row(CHINESE, each, "zh") for each in chinese]
    assert kept(rows) == english[:4] + chinese[:4]


def test_rank_neither_keeps_guesses_nor_drops_certainties():
    assert kept([row(confidence=each) for each in (0.6, 0.3, 0.2, 0.1)]) == [0.6]
    assert len(kept([row(confidence=each) for each in (0.999, 0.998, 0.997, 0.996, 0.995)])) == 5
    assert kept([row(confidence=each) for each in (0.6, 0.4, 0.3, 0.2)], 0.3) == [0.6, 0.4, 0.3]


def test_what_other_checks_set_aside_counts_towards_the_share():
    rows = [row(confidence=each) for each in (0.9, 0.8, 0.7, 0.6, 0.5, 0.4)]
    assert kept([*rows, *(row(confidence=0.95, stopped=True) for _ in range(2))]) == [
        0.9,
        0.8,
        0.7,
        0.6,
        0.5,
        0.4,
    ]
    assert kept([row(confidence=each.heard.confidence) for each in rows]) == [0.9, 0.8, 0.7, 0.6, 0.5]
