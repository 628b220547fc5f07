import pytest
from hypothesis import given
from hypothesis import strategies as st

import eartune
from eartune.scoring.normalize import normalize
from eartune.scoring.restyle import restyle, usual_spellings
from eartune.scoring.style import lacking, style_of

BOTH = {"case", "punctuation"}


@pytest.mark.parametrize(
    ("text", "heard", "language", "expected"),
    [
        ("HE MET ANNA THEN LEFT", "He met Anna, then left.", "en", "He met Anna, then left."),
        ("CHEESE IS ON THE TABLE", "Jesus on the cable.", "en", "Cheese is on the table."),
        ("WELL THE END CAME", "The end came.", "en", "Well the end came."),
        ("HE LEFT AND SANG", "He left.", "en", "He left and sang."),
        ("IT'S TEN O'CLOCK", "It's 10 o'clock!", "en", "It's ten o'clock!"),
        ("A WELL KNOWN MAN", 'A "well-known" man.', "en", "A well known man."),
        ("a well-known [noise] man", "A well, known man.", "en", "A well-known [noise] man."),
        ("it cost 3.50 at nasa", "It cost 3.50 at NASA.", "en", "It cost 3.50 at NASA."),
        ("die strasse ist lang", "Die Straße ist lang.", "de", "Die Strasse ist lang."),
        ("IRMAK İZMİR DE", "Irmak, İzmir de.", "tr", "Irmak, İzmir de."),
        ("cómo estás", "¿Cómo estás?", "es", "¿Cómo estás?"),
        ("ça va oui", "Ça va ? Oui !", "fr", "Ça va ? Oui !"),
        ("привет как дела", "Привет, как дела?", "ru", "Привет, как дела?"),
        ("你好我是学生", "你好，我是學生。", "zh", "你好，我是学生。"),
        ("你好 我 是 学生", "你好,我是学生。", "zh", "你好, 我 是 学生。"),
        ("مرحبا كيف حالك", "مرحبا، كيف حالك؟", "ar", "مرحبا، كيف حالك؟"),
        ("यह किताब है", "यह किताब है।", "hi", "यह किताब है।"),
        ("[noise] hello there [laughter]", "Hello there.", "en", "[noise] Hello there [laughter]"),
        ("<UNK> HELLO [SPK_1] ANNA", "[Music] Hello, Anna.", "en", "<UNK> Hello [SPK_1] Anna."),
        ("GO TO EXAMPLE.COM NOW", "Go to example com now.", "en", "Go to example.com now."),
        ("it was .5 percent", "It was 0.5%.", "en", "It was .5 percent."),
        ("你好世界", "你好, 世界.", "zh", "你好,世界."),
        ("NOTHING WAS HEARD", "", "en", "nothing was heard"),
    ],
)
def test_the_words_are_the_users_and_the_style_is_the_models(text, heard, language, expected):
    assert restyle(text, heard, BOTH, language) == expected


def test_only_what_is_asked_for_is_taken():
    heard = "Yes. Anna, come here."
    assert restyle("yes anna! come here", heard, {"case"}) == "Yes anna! Come here"
    assert restyle("Yes anna come HERE", heard, {"punctuation"}) == "Yes. anna, come HERE."
    assert restyle("Yes; anna come here!", heard, BOTH) == heard


def test_a_misheard_word_is_written_as_the_model_writes_it_elsewhere():
    spellings = usual_spellings(["Then I saw Paris.", "The end."])
    assert restyle("SO I LEFT PARIS", "So a left ferry.", BOTH, "en", spellings) == "So I left Paris."
    assert restyle("SO I LEFT PARIS", "So a left ferry.", BOTH, "en") == "So i left paris."


TEXTS = st.text("aAbIıİßǅﬁ1 2.,?'-\"[]，。好學ी\u200d\t%", max_size=14)


@given(TEXTS, TEXTS, st.sampled_from([None, "tr"]), st.sets(st.sampled_from(sorted(BOTH))))
def test_no_restyling_changes_a_word(text, heard, language, aspects):
    for hypothesis in (heard, f"{text.title()}, {heard}."):
        assert normalize(restyle(text, hypothesis, aspects, language), language) == normalize(text, language)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["IT'S A WELL-KNOWN [noise] FACT", "<unk> IT COST 3.50"], BOTH),
        (["and I said so", "I'm here"], BOTH),
        (["ask mr. Smith", *["and so on"] * 12], BOTH),
        (["Hello there", "Yes Anna"], {"punctuation"}),
        (["hello, there.", "yes."], {"case"}),
        (["Hello, there.", "Yes."], set()),
    ],
)
def test_what_transcripts_lack(texts, expected):
    assert lacking(texts) == expected


def test_style_counts_marks_and_capitals_for_each_word():
    style = style_of(["It's Anna, isn't it?", "好的。"])
    assert (style.punctuation, style.capitals) == (3 / 6, 2 / 6)


def test_a_score_gives_the_style_and_each_language():
    rows = [
        {"text": "eins zwei", "hypothesis": "Eins, drei.", "language": "de"},
        {"text": "你好世界", "hypothesis": "你好世间", "language": "zh"},
        {"text": "drei vier", "hypothesis": "drei vier", "language": "de"},
    ]
    scores = eartune.score(rows).to_json()
    assert scores["style"] == {"punctuation": 2 / 8, "capitals": 1 / 8}
    german, chinese = scores["languages"]
    alone = eartune.score(rows[::2])
    assert german.pop("spoken") == {"wer": 0.25, "cer": alone.cer}
    assert german == {"language": "de", "rows": 2, "wer": 0.25, "cer": alone.cer, "metric": "wer"}
    assert chinese.pop("spoken") == {"wer": 0.25, "cer": 0.25}
    assert chinese == {"language": "zh", "rows": 1, "wer": 1.0, "cer": 0.25, "metric": "cer"}
