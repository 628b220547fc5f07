import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.longform import Alphabet, prose, read_aloud

from eartune.errors import ModelError
from eartune.longform.alignment import align
from eartune.longform.alignment.transcript import tokens_of
from eartune.longform.utterances.from_text import rows_from_text

FIRST, MIDDLE, LAST, OTHER = (prose(60, seed) for seed in range(4))


def segmented(written, spoken, errors=0.0, alphabet=None):
    frames, _, seconds = read_aloud(spoken, errors, alphabet)
    rows = rows_from_text(written, tokens_of(written, alphabet or Alphabet(), None), frames, seconds, 20)
    assert "".join("".join(row.text for row in rows).split()) == "".join(written.split())
    return [row for row in rows if not row.doubt], [row for row in rows if row.doubt]


def text(rows):
    return " ".join(row.text for row in rows if row.text)


@pytest.mark.parametrize(("errors", "tolerance"), [(0, 1e-6), (0.2, 0.3)])
def test_words_are_timed_where_they_were_said(errors, tolerance):
    written = prose(300)
    frames, expected, _ = read_aloud(written, errors)
    times = align(tokens_of(written, Alphabet(), None), frames)
    pairs = [(found, true) for found, true in zip(times, expected, strict=True) if found]
    assert len(pairs) >= (1 - errors / 10) * len(expected)
    assert all(found == pytest.approx(true, abs=tolerance) for found, true in pairs)


def test_rows_keep_the_text_and_end_at_pauses():
    written = prose(300)
    kept, doubted = segmented(written, written)
    assert (text(kept), doubted) == (written, [])
    assert all(row.text.endswith(".") and 5 < row.seconds <= 20 and row.score == 1 for row in kept)


@pytest.mark.parametrize("errors", [0, 0.15])
@pytest.mark.parametrize(
    ("written", "spoken", "aside"),
    [
        (f"Notes\n{FIRST} {LAST}", f"{FIRST} {LAST}", "Notes"),
        (f"{FIRST}\nIV\n{LAST}", f"{FIRST} {LAST}", "IV"),
        (f"{FIRST} {OTHER} {LAST}", f"{FIRST} {LAST}", OTHER),
        (f"{FIRST} {LAST}", f"{OTHER} {FIRST} {MIDDLE} {LAST}", ""),
        (f"{FIRST} {OTHER} {LAST}", f"{FIRST} {MIDDLE} {LAST}", OTHER),
    ],
    ids=["title", "heading", "unspoken paragraph", "unwritten speech", "another paragraph spoken"],
)
def test_mismatches_are_set_aside_and_the_rest_holds(written, spoken, aside, errors):
    kept, doubted = segmented(written, spoken, errors)
    assert (text(kept), text(doubted)) == (f"{FIRST} {LAST}", aside)
    said = list(zip(spoken.split(), read_aloud(spoken)[1], strict=True))
    for row in kept:
        assert [
            word for word, (start, end) in said if end > row.start and start < row.end
        ] == row.text.split()


def test_numerals_symbols_and_accents_stay_in_their_rows():
    written = f"{FIRST} — In 1948, café prices rose 5% to £1,250 & more. {LAST}"
    spoken = (
        f"{FIRST} In nineteen forty eight, cafe prices rose five per cent to one thousand two hundred and "
        f"fifty pounds and more. {LAST}"
    )
    kept, doubted = segmented(written, spoken)
    assert (text(kept), doubted) == (written, [])
    assert min(row.score for row in kept) == 1


def test_unrelated_text_gives_no_rows():
    assert segmented(prose(600, 7), prose(600, 8))[0] == []


def test_a_script_that_the_model_lacks_is_named():
    with pytest.raises(ModelError, match=r"Cyrillic.*--model"):
        tokens_of("Все люди рождаются свободными", Alphabet(), None)


def test_text_without_spaces_is_cut_too():
    letters = "".join(map(chr, range(0x4E00, 0x4E00 + 26)))
    spoken = prose(300).lower().translate(str.maketrans("abcdefghijklmnopqrstuvwxyz", letters))
    written = spoken.replace(" ", "").replace(".", "。")
    kept, doubted = segmented(written, spoken, alphabet=Alphabet(letters))
    assert not doubted
    assert all(row.text.endswith("。") and row.seconds <= 20 for row in kept)


def test_memory_is_linear_even_where_the_text_repeats():
    peaks = []
    for repeats in (3, 12):
        written = " ".join([FIRST] * repeats)
        frames, expected, _ = read_aloud(written)
        tracemalloc.start()
        times = align(tokens_of(written, Alphabet(), None), frames)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert times == [pytest.approx(span) for span in expected]
    assert peaks[1] < 4 * peaks[0]


@given(st.text("abé 1%—.\n", min_size=1, max_size=40).filter(str.strip), st.text("ab .", max_size=30))
def test_any_text_against_any_speech_gives_ordered_rows(written, spoken):
    kept, _ = segmented(written, spoken)
    times = [time for row in kept for time in (row.start, row.end)]
    assert times == sorted(times)
    assert all(row.seconds > 0 for row in kept)
