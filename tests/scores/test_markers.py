import pytest

from eartune.scoring.markers import count_markers, has_markers, without_markers


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("[noise] we left <unk> the <UNSURE>harbour</UNSURE>", "we left the harbour"),
        ("We left {breath}, and <SIL> <SIL> slept [door slams shut].", "We left, and slept."),
        ("we left[noise]the harbour", "we left the harbour"),
        ('the <lang code="fr">quai</lang>s', "the quais"),
        ("<a>one</a><b>two</b>", "one two"),
        ("<|0.00|> we left [[laughs]] <<noise>>", "we left"),
        ("我们[笑]走了［咳嗽］", "我们走了"),
        ("[ Silence ]", ""),
    ],
)
def test_markers_go_and_the_words_stay(text, clean):
    assert has_markers(text) and without_markers(text) == clean


@pytest.mark.parametrize(
    "text",
    [
        "a < b and c > d",
        "under <5 and over >9",
        " we left  (all of us) ",
        "[we left the harbour before the rain came down]",
        "one [ bracket\nanother ] line",
    ],
)
def test_other_brackets_are_text(text):
    assert not has_markers(text) and without_markers(text) == text


def test_a_wrapping_tag_counts_once():
    counts = count_markers(["[noise] a <UNSURE>b</UNSURE>", "c [noise]", "d"])
    assert counts == {"[noise]": 2, "<UNSURE>": 1}
