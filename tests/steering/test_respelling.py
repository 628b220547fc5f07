"""The output uses the list's spelling, and nothing else in it changes."""

import string

import pytest

from eartune.decoding.hotwords import alphabet_of, keys_of
from eartune.decoding.respelling import respelled
from eartune.options import Hotword
from eartune.prediction import Prediction, Word

LATIN = alphabet_of(string.ascii_uppercase + "'")


def respell(text, *entries, alphabet=None, words=()):
    return respelled(Prediction(text, words), tuple(map(Hotword, entries)), alphabet)


@pytest.mark.parametrize(
    ("heard", "entries", "written"),
    [
        ("Ask Mcallister's office.", ["McAllister"], "Ask McAllister's office."),
        ("Iphone, 'iphone' and iphones", ["iPhone"], "iPhone, 'iPhone' and iphones"),
        ("Ramipril works. Ramipril and Ramipril", ["ramipril"], "Ramipril works. Ramipril and ramipril"),
        ("at open AI on wifi or wi fi", ["OpenAI", "Wi-Fi"], "at OpenAI on Wi-Fi or Wi-Fi"),
        ("new york times in new york", ["New York", "New York TIMES"], "New York TIMES in New York"),
        ("It is new. york is old.", ["New York"], "It is new. york is old."),
        ("dr. who and dr no", ["Dr."], "Dr. who and Dr. no"),
        ("c and c++", ["C++"], "c and C++"),
        ("well, the rapist", ["we'll", "therapist"], "well, the rapist"),
        ("我用iphone打电话", ["iPhone", "电话"], "我用iPhone打电话"),
        ("в москве и ISTANBUL", ["Москве", "İstanbul"], "в Москве и İstanbul"),
        ("tell us in the u.s. or in 35 days", ["U.S.", "3.5"], "tell us in the U.S. or in 35 days"),
        ("l'iphone d'o'neil, l'oréal", ["iPhone", "Neil", "L'Oréal", "oréal"], "l'iPhone d'o'neil, L'Oréal"),
        ("my resume", ["résumé"], "my resume"),
    ],
)
def test_spelling(heard, entries, written):
    assert respell(heard, *entries).text == written


def test_a_model_without_accents_still_writes_them():
    assert respell("SAO PAULO CAFE", "São Paulo", "café", alphabet=LATIN).text == "São Paulo café"
    assert [bool(keys_of(entry, LATIN)) for entry in ("Zoë", "B12", "C++", "東京", "?")] == [True] + [
        False
    ] * 4


def test_words_keep_their_times():
    heard = ["use", "wi", "fi", "in", "new", "york,", "ok"]
    words = tuple(Word(word, 1 - at / 10, at, at + 1) for at, word in enumerate(heard))
    found = respell(" ".join(heard), "Wi-Fi", "New York", words=words)
    assert found.text == "use Wi-Fi in New York, ok" == " ".join(word.word for word in found.words)
    assert found.words[1] == Word("Wi-Fi", 0.8, 1, 3)
    assert [(word.start, word.end) for word in found.words[3:5]] == [(4, 5), (5, 6)]
