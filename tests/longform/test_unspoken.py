import pytest
from support.longform import Alphabet, read_aloud

from eartune.longform.alignment.transcript import tokens_of
from eartune.longform.utterances.from_text import rows_from_text
from eartune.longform.utterances.unspoken import MAYBE_UNSPOKEN, doubtful_numerals

WRITTEN = "We left the harbour at dawn. {}Then sailed north for {} days and nights."
SAID = WRITTEN.format("", "forty")


def aligned(text):
    frames, _, seconds = read_aloud(SAID)
    tokens = tokens_of(text, Alphabet(), None)
    doubted = [text[token.start : token.end] for token in doubtful_numerals(text, tokens, frames)]
    return rows_from_text(text, tokens, frames, seconds, 20), doubted


@pytest.mark.parametrize("number", ["2", "012:034", "[17]", "²³", "Page 12", "[Pg 104]", "٣", "3.16"])
def test_a_number_that_nobody_reads_is_dropped_and_a_spoken_one_stays(number):
    rows, doubted = aligned(WRITTEN.format(f"{number} ", "40"))
    assert [(row.text, row.score) for row in rows if not row.doubt] == [(WRITTEN.format("", "40"), 1)]
    assert [row.text for row in rows if row.doubt] == [number]
    assert doubted == number.split()[-1:]


@pytest.mark.parametrize(("before", "number"), [("2", "40"), ("¹²", "40"), ("", "1371 40")])
def test_one_that_cannot_be_taken_out_casts_doubt_on_its_row(before, number):
    rows, doubted = aligned(WRITTEN.format(before, number))
    assert [row.doubt for row in rows] == [MAYBE_UNSPOKEN] and doubted


def test_spoken_numbers_alone_cast_no_doubt():
    rows, doubted = aligned(WRITTEN.format("", "40"))
    assert [row.doubt for row in rows] == [""] and not doubted
