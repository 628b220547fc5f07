import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eartune.scoring.normalize import normalize


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("  Hello,   WORLD! ", None, "hello world"),
        ("BOOK", None, "book"),
        ("Don’t say 'dogs' isn't", None, "don't say dogs isn't"),
        ("well-known—really", None, "well known really"),
        ("¿Qué? «Sí»", None, "qué sí"),
        ("Straße STRASSE", "de", "strasse strasse"),
        ("It costs $1,250.50, or -3.5% at 10:30.", None, "it costs $1,250.50 or -3.5% at 10:30"),
        ("007 and seven", None, "007 and seven"),
        ("İSTANBUL ISPARTA", "tr", "istanbul ısparta"),
        ("ISPARTA", "tr-TR", "ısparta"),
        ("ISPARTA", "Turkish", "ısparta"),
        ("I\u0307STANBUL", "tr", "istanbul"),
        ("İSTANBUL IS", None, "istanbul is"),
        ("किताब।", "hi", "किताब"),
        ("كَتَبَ، \u200fالولد؟", "ar", "كتب الولد"),
        ("می\u200cروم", "fa", "مي\u200cروم"),
        ("你好，世界。", "zh", "你好世界"),
        ("Ինչպե՞ս", "hy", "ինչպես"),
        ("soft\u00adly", None, "softly"),
        ("... ?!", None, ""),
    ],
)
def test_normalises(text, language, expected):
    assert normalize(text, language) == expected


@given(st.text())
def test_composed_and_decomposed_text_are_equal(text):
    assert normalize(unicodedata.normalize("NFD", text)) == normalize(unicodedata.normalize("NFC", text))


@given(st.text("aB İıé'’-.,%1 你。कि"))
def test_normalising_twice_changes_nothing(text):
    assert normalize(normalize(text)) == normalize(text)
