"""Aligning a text through the words that a model of subwords heard."""

import string

import pytest

from eartune.longform.alignment import align
from eartune.longform.alignment.choice import ENGLISH_ALIGNER, MULTILINGUAL_ALIGNER, default_aligner
from eartune.longform.alignment.frames import frames_of
from eartune.longform.alignment.transcript import tokens_of
from eartune.longform.alignment.words import WordSpeller
from eartune.longform.joining import Part
from eartune.longform.utterances.from_text import rows_from_text
from eartune.prediction import Prediction, Word

FRENCH = (
    "Tous les êtres humains naissent libres et égaux en dignité et en droits. "
    "Ils sont doués de raison et de conscience."
)
ENGLISH = (
    "All human beings are born free and equal in dignity and rights. "
    "They are endowed with reason and conscience too, he said."
)


def test_words_are_found_whatever_their_case_accents_and_endings_and_an_unspoken_passage_is_not():
    heard = "tous les etre humain naissent Libres, et égaux en dignité et en droit ils sont doué de raison"
    words = tuple(
        Word(word, 0.9, 10 + 0.48 * place, 10.4 + 0.48 * place) for place, word in enumerate(heard.split())
    )
    speller = WordSpeller(string.ascii_letters + "éê.")
    frames = frames_of([Part(9.5, 10, 20, Prediction(words=words))], speller)
    text = FRENCH.replace("Ils", "Personne ne prononce jamais cette phrase. Ils").removesuffix(
        " et de conscience."
    )
    times = align(tokens_of(text, speller, "fr"), frames)
    assert times[13:19] == [None] * 6
    for word, found in zip(words, times[:13] + times[19:], strict=True):
        assert found == pytest.approx((word.start, word.end), abs=0.12)


@pytest.mark.parametrize("year", ["1789", "mille sept cent quatre-vingt-neuf"])
def test_a_row_holds_the_sound_of_a_numeral_at_its_edge(year):
    first, second = (
        "Il faisait très froid pendant cet hiver de",
        "Personne ne sortait plus des maisons du village.",
    )
    words = [Word(word, 0.9, 1 + 0.5 * at, 1.4 + 0.5 * at) for at, word in enumerate(first.split())]
    words.append(Word("1789.", 0.9, 5.0, 6.8))
    words += [Word(word, 0.9, 8 + 0.5 * at, 8.4 + 0.5 * at) for at, word in enumerate(second.split())]
    speller, text = WordSpeller(string.ascii_letters), f"{first} {year}. {second}"
    frames = frames_of([Part(0, 1, 12, Prediction(words=tuple(words)))], speller)
    rows = rows_from_text(text, tokens_of(text, speller, "fr"), frames, 13, 8)
    assert [row.text for row in rows] == [f"{first} {year}.", second]
    assert bool(rows[0].doubt) != year.isdecimal()  # nothing shows that so many words are that numeral
    assert 6.8 <= rows[0].end <= rows[1].start <= 8


@pytest.mark.parametrize(
    ("text", "language", "multilingual"),
    [
        (ENGLISH, None, False),
        ("Good morning", None, False),
        ("We met at the café in Zürich", None, False),
        (FRENCH, None, True),
        ("Все люди рождаются свободными", None, True),
        ("Guten Morgen", "German", True),
        (FRENCH, "en-GB", False),
        ("Günaydın", "tr", False),
        ("Naïve café owners sell coffee", None, False),
        ("人人生而自由", "zh", False),  # neither knows it, and the small one says so sooner
    ],
)
def test_the_large_aligner_is_fetched_only_for_another_language(text, language, multilingual):
    assert default_aligner(text, language) == (MULTILINGUAL_ALIGNER if multilingual else ENGLISH_ALIGNER)
