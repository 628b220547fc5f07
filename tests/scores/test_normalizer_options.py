import itertools
import json

import jiwer
import pandas
import polars
import pytest
from support.scores import heard, transcribed

import eartune
from eartune.data import read
from eartune.inference import scoring_rules
from eartune.inference.assess import compare
from eartune.jobs.reporting import analyse
from eartune.report.advice import headline
from eartune.report.analysis import Report
from eartune.scoring.counting import LONGEST_TEXT

TEXTS = ["Forty crates, Mr. Grey!", "The colour isn't [noise] right"]
HEARD = ["40 crates mister grey", "the color is not right"]


def test_each_normaliser_leads_when_it_is_asked_for(monkeypatch):
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    monkeypatch.setattr(scoring_rules, "_american_spellings", lambda: {"colour": "color"})
    scores = {
        name: eartune.score(TEXTS, HEARD, normalizer=name)
        for name in ("default", "spoken", "whisper", "none")
    }
    papers = EnglishTextNormalizer({"colour": "color"})
    assert scores["whisper"].wer == jiwer.wer(list(map(papers, TEXTS)), list(map(papers, HEARD))) == 0
    assert (scores["none"].wer, scores["none"].cer) == (jiwer.wer(TEXTS, HEARD), jiwer.cer(TEXTS, HEARD))
    assert (scores["default"].wer, scores["spoken"].wer) == (5 / 8, 3 / 8)
    for name, each in scores.items():
        assert (each.normalizer.name, each.spoken.wer, each.raw.wer) == (name, 3 / 8, scores["none"].wer)
    assert eartune.score("vierzig", "40", normalizer="whisper", language="German").wer == 1


def test_a_function_is_a_normaliser():
    scores = eartune.score(TEXTS, HEARD, normalizer=str.lower)
    assert scores.wer == jiwer.wer([text.lower() for text in TEXTS], HEARD) != scores.raw.wer
    assert scores.normalizer.name == "custom"
    for normalizer, complaint in (
        (str.split, "gave a list"),
        (int, "raised ValueError"),
        ("basic", "Choose from"),
    ):
        with pytest.raises(eartune.OptionError, match=complaint):
            eartune.score(TEXTS, HEARD, normalizer=normalizer)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"colour,color\nisn't,is not\n"),
        ("a.csv", '\ufeffFrom;To;\r\nColor;Colour;\r\n\r\n"is not";isn’t;\r\n'.encode()),
        ("a.txt", "# mine\ncolour\tcolor\nisn't\tis, not\n".encode("utf-16")),
        ("a.txt", b"colour -> color\nisn't => is not\n"),
        ("a.json", b'{"colour": "color", "isn\'t": "is not"}'),
    ],
)
def test_replacements_as_people_save_them(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    scores = eartune.score(TEXTS, HEARD, replace=tmp_path / name)
    assert (scores.substitutions, scores.insertions, scores.spoken.wer, scores.replacements) == (2, 0, 0, 2)
    assert scores.raw == eartune.score(TEXTS, HEARD).raw


@pytest.mark.parametrize(
    ("pairs", "reference", "hypothesis", "is_equal"),
    [
        ({"cat": "dog"}, "category", "dogegory", False),
        ({"York": "New York"}, "in New York", "in York", True),
        ([("a", "b"), ("b", "c"), ("c", "a"), ("a", "d")], "a b c", "d d d", True),
        ({"you know": ""}, "it is, you know, red", "it is red", True),
        ({"计程车": "出租车"}, "我坐计程车去", "我坐出租车去", True),
        (pandas.DataFrame({"from": ["grey"], "to": ["gray"]}), "grey", "gray", True),
    ],
)
def test_replacements_are_whole_words_on_both_sides(pairs, reference, hypothesis, is_equal):
    assert eartune.score(reference, hypothesis).cer > 0
    for texts in ((reference, hypothesis), (hypothesis, reference)):
        assert (eartune.score(*texts, replace=pairs).cer == 0) == is_equal


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("a,b\nlonely\n", r"a.csv:2 .*not two"),
        ("a,b,c\n", "a.csv:1"),
        ("", "no spellings"),
        (None, "no such file"),
    ],
)
def test_a_bad_table_of_replacements_is_named(content, complaint, tmp_path):
    if content is not None:
        (tmp_path / "a.csv").write_text(content)
    with pytest.raises(eartune.DataError, match=complaint):
        eartune.score(TEXTS, HEARD, replace=tmp_path / "a.csv")


@pytest.mark.parametrize(
    "form", [list, tuple, iter, pandas.Series, polars.Series, lambda texts: dict(enumerate(texts))]
)
def test_references_and_hypotheses_apart(form):
    rows = [{"text": text, "hypothesis": said} for text, said in zip(TEXTS, HEARD, strict=True)]
    scores = eartune.score(form(TEXTS), form(HEARD))
    assert scores == eartune.score(rows) != eartune.score(TEXTS, HEARD[::-1])
    frame = pandas.DataFrame(scores.each_row())
    assert (list(frame.errors), list(frame.spelling_errors), list(frame.text)) == ([2, 3], [2, 0], TEXTS)
    assert repr(scores) == "<ScoredRows: WER 62.5%, 2 rows>"


@pytest.mark.parametrize(
    ("references", "hypotheses", "complaint"),
    [
        (TEXTS, HEARD[:1], "2 references and 1 hypotheses"),
        ({"a": "x"}, {"b": "x"}, "same ids"),
        (set(TEXTS), HEARD, "are a set"),
        (__file__, "text", "are the file"),
        (TEXTS, ["a", None], "list:2 .*no hypothesis"),
        ("ab " * LONGEST_TEXT, "ab", "list:1 .*at most 250,000"),
    ],
    ids=range(6),
)
def test_what_cannot_be_paired_or_is_too_long_is_refused(references, hypotheses, complaint):
    with pytest.raises(eartune.DataError, match=complaint):
        eartune.score(references, hypotheses)


def test_an_endless_stream_is_refused(monkeypatch):
    monkeypatch.setattr(read, "MAX_DRAINED_ROWS", 500)
    for given in ([itertools.repeat({"text": "a", "hypothesis": "b"})], [itertools.repeat("a")] * 2):
        with pytest.raises(eartune.DataError, match="not ended after 500 rows"):
            eartune.score(*given)


def test_the_terminal_shows_each_language(cli, tmp_path):
    rows = [("vierzig Kisten", "40 Kisten", "de"), ("这个问题", "這個問題", "zh")]
    keys = ("text", "hypothesis", "language")
    (tmp_path / "a.jsonl").write_text(
        "".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in rows)
    )
    lines = [line.split() for line in cli("score", tmp_path / "a.jsonl").out.splitlines()]
    assert ["de", "1", "50.0%", "50.0%", "0.0%", "0.0%"] in lines
    assert ["zh", "1", "-", "100.0%", "0.0%", "0.0%"] in lines


def test_a_verdict_says_how_much_is_only_spelling():
    texts = ["seven crates"] * 20
    tuned, digits, deaf = (
        transcribed(texts, [said] * 20) for said in ("seven crates", "7 crates", "8 crates")
    )
    spelt, learnt = compare(tuned, digits), compare(tuned, deaf)
    assert (spelt.value, spelt.spelling, spelt.without_spelling.value) == (-0.5, -0.5, 0)
    assert (learnt.value, learnt.spelling, learnt.without_spelling.verdict) == (-0.5, 0, "better")
    assert "Better, but mostly in spelling" in spelt.sentence()
    assert "-50.0 is only spelling" in spelt.sentence()
    assert repr(eartune.Evaluation(tuned.scores, digits.scores, spelt)).endswith("but mostly in spelling>")
    assert learnt.sentence().endswith("None of that is only spelling.")
    titles = [headline(Report("a", "b", [analyse("rows", tuned, other)])) for other in (digits, deaf)]
    assert titles == ["Better than b, but mostly in spelling", "Better than b"]


def test_a_number_in_another_format_is_no_suspect_and_a_wrong_one_is():
    texts = ["room seven one six", "room seven one six", "forty red crates", "forty red crates"]
    said = [
        heard("room 716"),
        heard("room 718"),
        heard("40 blue crates", 0.5),
        heard("forty blue crates", 0.5),
    ]
    suspicions = analyse("rows", transcribed(texts, said), None).suspicions
    assert suspicions[0] == 0
    assert suspicions[1] > suspicions[2] == suspicions[3] > 0
