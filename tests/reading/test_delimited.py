import pytest
from support.reading import faults, files, labelled, load, spans, texts, touch, write

from eartune import DataError, OptionError
from eartune.data.textfile import read_text


def test_a_quote_that_never_closes_spares_the_following_rows(tmp_path):
    content = 'path\tsentence\na.mp3\t"Never closed\nb.mp3\tplain\nc.mp3\t"She said ""no""."\nd.mp3\tends"\n'
    corpus = load(write(tmp_path / "m.tsv", content))
    assert texts(corpus) == ['"Never closed', "plain", 'She said "no".', 'ends"']
    assert [example.line for example in corpus.examples] == [2, 3, 4, 5]


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_two_stray_quotes_do_not_join_their_rows(tmp_path, delimiter):
    content = 'audio,text\na.wav,"opens\nb.wav,between\nc.wav,closes"\n'.replace(",", delimiter)
    assert texts(load(write(tmp_path / "m.txt", content))) == ['"opens', "between", 'closes"']


def test_lines_stay_true_after_titles_gaps_and_cells_of_several_lines(tmp_path):
    content = 'sep=;\nWeek 3\n\naudio;text\na.wav;"one\ntwo"\n;\nb.wav;x;y\nc.wav;three\n'
    corpus = load(write(tmp_path / "m.csv", content))
    assert [(e.line, e.text) for e in corpus.examples] == [(5, "one\ntwo"), (9, "three")]
    assert faults(corpus) == [("malformed_row", 8)]


def test_values_that_look_like_numbers_or_nothing_stay_text(tmp_path):
    words = ["NA", "null", "None", "007", "1.50"]
    corpus = load(
        write(tmp_path / "m.csv", "audio,text,speaker\n" + "".join(f"a.wav,{w},0036\n" for w in words))
    )
    assert texts(corpus) == words
    assert {example.speaker for example in corpus.examples} == {"0036"}


@pytest.mark.parametrize(
    "content",
    [
        "a.wav,the cat sat\nb.wav,a dog\n",
        "the cat sat\ta.wav\na dog\tb.wav\n",
        "0,a.wav,the cat sat\n1,b.wav,a dog\n",
        "a.wav the cat sat\nb.wav a dog\n",
        "a|the cat sat\nb|a dog\n",
        "a.wav|7|the cat sat\nb.wav|7|a dog\n",
        "0,1\na.wav,the cat sat\nb.wav,a dog\n",
        "Aufnahme;Wortlaut\na.wav;the cat sat\nb.wav;a dog\n",
        '"audio" "text"\n"a.wav" "the cat sat"\n"b.wav" "a dog"\n',
        '"audio","text"\n"1","a.wav","the cat sat"\n"2","b.wav","a dog"\n',
        "'audio','text'\n'a.wav','the cat sat'\n'b.wav','a dog'\n",
        'audio, text\na.wav, "the cat sat"\nb.wav, a dog \n',
        "audio,text,\na.wav,the cat sat,\nb.wav,a dog,,,\n",
        "audio,text\na.wav,the cat sat\n\ufeffaudio,text\n# checked\nb.wav,a dog\nTotal,2\n\x1a",
        'audio,text\n"a.wav,the cat sat"\n"b.wav,""a dog"""\n',
        "Exported,2024-03-01\nBy,me\naudio,text\na.wav,the cat sat\nb.wav,a dog\n",
        "audio,text\r\r\na.wav,the cat sat\r\r\nb.wav,a dog\r\r\n",
    ],
)
def test_unusual_files_give_the_rows_of_the_clean_one(tmp_path, content):
    touch(tmp_path, "a.wav", "b.wav")
    corpus = load(write(tmp_path / "m.txt", content))
    assert (files(corpus, tmp_path), texts(corpus)) == (["a.wav", "b.wav"], ["the cat sat", "a dog"])
    assert corpus.problems == []


def test_unquoted_commas_are_text_only_where_a_space_follows(tmp_path):
    corpus = load(
        write(tmp_path / "m.csv", "audio,text,speaker\na.wav,well, yes, no,ann\nb.wav,one,two,bob\n")
    )
    assert [(e.text, e.speaker) for e in corpus.examples] == [("well, yes, no", "ann")]
    assert faults(corpus) == [("unquoted_text", 2), ("malformed_row", 3)]


def test_guards_against_formulas_are_taken_off(tmp_path):
    content = 'audio,text\na.wav,\'- yes\nb.wav,="007"\nc.wav,\'tis so\nd.wav,"say \\"hi\\""\n'
    assert texts(load(write(tmp_path / "m.csv", content))) == ["- yes", "007", "'tis so", 'say "hi"']


@pytest.mark.parametrize(
    ("header", "times", "expected"),
    [
        ("start;end", "1,5;2,25", (1.5, 2.25)),
        ("start;end", "00:01:02,500;1:04", (62.5, 64)),
        ("start;end", "1.234,5;1 240,5", (1234.5, 1240.5)),
        ("start;end", "999.5;1,002", (999.5, 1002)),
        ("start;end", "500 ms;2 s", (0.5, 2)),
        ("start_ms;End (ms)", "1500;2,250", (1.5, 2.25)),
        ("start;end\n;;ms;ms", "1500;2250", (1.5, 2.25)),
        ("offset;duration", "1.5;2", (1.5, 3.5)),
        ("onset;offset", "1.5;2", (1.5, 2)),
        ("duration;score", "1.5;0.9", (None, None)),
    ],
)
def test_times(tmp_path, header, times, expected):
    assert spans(load(write(tmp_path / "m.csv", f"audio;text;{header}\na.wav;hi;{times}\n"))) == [expected]


def test_impossible_times_are_named_by_line(tmp_path):
    rows = ["0,1", "2,1", "-1,1", "soon,1", ",1", "0,inf"]
    corpus = load(
        write(tmp_path / "m.csv", "audio,text,start,end\n" + "".join(f"a.wav,x,{r}\n" for r in rows))
    )
    assert faults(corpus) == [("bad_time", line) for line in range(3, 8)]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "un café naïve, señor – “voilà”"),
        ("mac_roman", "Grüße aus Köln, schöne Äpfel für später"),
        ("cp1250", "Zażółć gęślą jaźń, proszę pana, bo są święta"),
        ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy a večeře ještě není"),
        ("cp1254", "Pijamalı hasta yağız şoföre çabucak güvendi; ışığı açtı, kapıyı kapattı, dışarı çıktı"),
        ("cp1257", "Ačiū, labai gražu, šiandien žmonės ėjo į mišką"),
        ("cp874", "สวัสดีครับวันนี้อากาศดี"),
        ("cp1251", "Мы долго шли по дороге, и вечером в городе уже было совсем темно"),
        ("cp932", "今日はとても天気がいいので、公園へ散歩に行きました。"),
    ],
)
def test_legacy_encodings_are_guessed_aloud(tmp_path, caplog, encoding, text):
    assert texts(load(write(tmp_path / "m.tsv", f"audio\ttext\na.wav\t{text}\n", encoding))) == [text]
    assert "--encoding" in caplog.text


@pytest.mark.parametrize("text", ["José", "naïve", "è così", "it costs £5"])
def test_one_odd_character_is_read_as_cp1252(tmp_path, text):
    assert texts(load(write(tmp_path / "m.csv", f"audio,text\na.wav,{text}\n", "cp1252"))) == [text]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["good day", "добрый день", "今日はとても天気がいい"])
def test_utf16_needs_no_mark(tmp_path, encoding, text):
    assert texts(load(write(tmp_path / "m.csv", f"text,audio\n{text},a.wav\n", encoding))) == [text]


@pytest.mark.parametrize(("content", "encoding"), [("yes", "utf-16-le"), ("yes\0", "utf-8")])
def test_one_word_in_utf16_is_told_from_one_padded_with_zeros(tmp_path, content, encoding):
    assert read_text(write(tmp_path / "a.txt", content, encoding)) == content


def test_the_encoding_option_settles_a_guess(tmp_path):
    path = write(tmp_path / "m.csv", "audio,text\na.wav,čas\n", "cp1250")
    assert (texts(load(path)), texts(load(path, encoding="cp1250"))) == (["èas"], ["čas"])
    with pytest.raises(OptionError, match="no text encoding"):
        load(path, encoding="base64")


def test_a_file_of_two_encodings_is_refused_at_its_line(tmp_path):
    path = write(tmp_path / "m.csv", "audio,text\na.wav,Grüße\n".encode() + "b.wav,Köln\n".encode("cp1252"))
    with pytest.raises(DataError, match=r"m\.csv:3 .*--encoding"):
        load(path)


def test_any_delimiter_can_be_named(tmp_path):
    path = write(tmp_path / "m.txt", "text::label\nnice one::good\n")
    assert labelled(load(path, delimiter="::")) == [("nice one", "good")]
    with pytest.raises(DataError, match="--delimiter"):
        load(path)


def test_a_file_of_sentences_keeps_its_commas(tmp_path):
    lines = ["well, hello there", "yes, it is", "no, thanks"]
    assert texts(load(write(tmp_path / "in.txt", "\n".join(lines)), "text", need_target=False)) == lines
    assert (
        texts(load(write(tmp_path / "in.csv", "\n".join(["text", *lines])), "text", need_target=False))
        == lines
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("audio,text\n", "has no rows"),
        ("audio,text\na.wav," + "x" * 1_000_001, r":2 .*limit of 1,000,000"),
        ("audio,text" + ",x" * 3000 + "\n", "limit of 2,000"),
        ('{"audio": "a.wav", "text": "a"}\n' + "[" * 100_000, r":2 .*limit of 64"),
        ("[" * 100_000, "limit of 64"),
        ('[\n{"audio": "a.wav",\n "text": "cut', r":3 .*not valid JSON"),
        (b"\x01\x02\x00binary", "not a file of text"),
        (b"PK\x03\x04junk", "workbook"),
        (b"PAR1\x15junk", "damaged"),
    ],
    ids=range(10),
)
def test_unusable_files_are_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        load(write(tmp_path / "m.csv", content))


@pytest.mark.parametrize(
    "content",
    [
        "audio,text,notes\na.wav,Hello, world,\nb.wav,Bye now,\n",
        "audio,text,\na.wav,Hello, world\nb.wav,Bye now,\n",
        "audio,text,speaker,\na.wav,Hello, world,anna\nb.wav,Bye now,bob,\n",
    ],
)
def test_an_unquoted_comma_beside_empty_cells_cuts_no_text(tmp_path, content):
    corpus = load(write(tmp_path / "m.csv", content))
    assert texts(corpus) == ["Hello, world", "Bye now"]
    assert faults(corpus) == [("unquoted_text", 2)]


def test_a_comma_that_may_be_text_or_separator_is_pointed_out(tmp_path):
    corpus = load(write(tmp_path / "m.csv", "audio,text,speaker\na.wav,Hello, world\nb.wav,Bye now,bob\n"))
    assert texts(corpus) == ["Hello", "Bye now"]
    assert faults(corpus) == [("unquoted_text", 2)]


def test_spaces_after_every_comma_join_nothing(tmp_path):
    corpus = load(write(tmp_path / "m.csv", "audio, text\na.wav, Hello,\naudio, text\nb.wav, Bye now\n"))
    assert texts(corpus) == ["Hello", "Bye now"]
    assert faults(corpus) == []
