import pysubs2
import pytest
import srt
import webvtt
from support.reading import load, spans, texts, touch, write

from eartune import DataError
from eartune.data.timed import read_timed
from eartune.options import DataOptions


def subtitled(folder, *cues, **options):
    """A cue is its text, which lasts three seconds, or (start, end, text)."""
    timed = [(3 * n, 3 * n + 3, cue) if isinstance(cue, str) else cue for n, cue in enumerate(cues)]
    blocks = [f"00:{start:06.3f} --> 00:{end:06.3f}\n{text}\n" for start, end, text in timed]
    touch(folder, "talk.wav")
    return load(write(folder / "talk.en.vtt", "WEBVTT\n\n" + "\n".join(blocks)), **options)


def test_cues_lose_their_markup_and_keep_their_words(tmp_path):
    content = (
        "WEBVTT\n\nNOTE made by hand\n\nintro\n01:02.5 --> 01:04.000 line:0\n<v Ann>Tom &amp; I <laugh>\n\n"
        "NOTE check this\n\n00:01:04.000 --> 00:01:05.000\n1984\n\n3\n01:05.000 --> 01:06.000\n\n"
    )
    cues = read_timed(write(tmp_path / "a.vtt", content), DataOptions()).cues
    assert [(c.start, c.end, c.text, c.line, c.speaker) for c in cues] == [
        (62.5, 64, "Tom & I <laugh>", 6, "Ann"),
        (64, 65, "1984", 11, None),
    ]
    with pytest.raises(DataError, match=r"b\.srt:2 "):
        read_timed(write(tmp_path / "b.srt", "1\n00:0x:01,000 --> 00:00:02,000\nhi\n"), DataOptions())


@pytest.mark.real
def test_real_subtitles_agree_with_the_subtitle_libraries(corpora):
    path = corpora / "long/chapter.srt"
    expected = [
        (c.start.total_seconds(), c.end.total_seconds(), c.content) for c in srt.parse(path.read_text())
    ]
    for name in ("chapter.srt", "chapter.vtt"):
        timed = read_timed(path.with_name(name), DataOptions())
        assert ([(cue.start, cue.end, cue.text) for cue in timed.cues], timed.left_out) == (expected, {})
    assert texts(load(path.with_suffix(".opus"))) == [c.text for c in webvtt.read(path.with_suffix(".vtt"))]


def test_automatic_captions_give_each_line_once_at_its_first_time(tmp_path):
    corpus = subtitled(
        tmp_path,
        (0.4, 3.1, " \nwe<00:00:01.000><c> left</c>"),
        (3.1, 3.11, "we left\n "),
        (3.11, 6.5, "we left\nrow<00:00:04.000><c> on</c>"),
        (6.5, 6.51, "row on\n "),
        (6.51, 9, "row on\nrow<00:00:07.000><c> on</c>"),  # said twice
        (9, 9.01, "row on\n "),
        (15, 17, " \n[Music]"),
        (17, 17.01, "[Music]\n "),
        (17.01, 19, "[Music]\n1984"),
    )
    assert texts(corpus) == ["we left", "row on", "row on", "1984"]
    assert spans(corpus) == [(0.4, 3.1), (3.11, 6.5), (6.51, 9), (17.01, 19)]
    assert "7 repeated lines, 1 sound description" in corpus.problems[0].message


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["a b", "a b\nc d", "a b\nc d\ne f", "c d\ne f\ng h"], ["a b", "c d", "e f", "g h"]),
        (
            ["we", "we left", "we left at", "we left at\nnoon", "we left at\nnoon today"],
            ["we left at", "noon today"],
        ),
        (["No.", "No.", "No. Never.", "Why?"], ["No.", "No.", "No. Never.", "Why?"]),
    ],
)
def test_live_captions_roll_and_people_repeat_themselves(tmp_path, cues, expected):
    assert texts(subtitled(tmp_path, *cues)) == expected


def test_captions_that_linger_end_where_the_next_begins(tmp_path):
    corpus = subtitled(tmp_path, (0, 4, "a"), (2, 6, "b"), (4, 8, "c"), (6, 9, "d"))
    assert spans(corpus) == [(0, 2), (2, 4), (4, 6), (6, 9)]


@pytest.mark.parametrize(
    ("shown", "spoken", "speaker"),
    [
        ("CAPTAIN: We left. [door slams]", "We left.", "CAPTAIN"),
        (">> And we sailed.", "And we sailed.", None),
        ("&gt;&gt; Anna Maria: Yes. &gt;&gt; No.", "Yes. No.", None),
        ("&gt;&gt; Anna Maria: Yes.", "Yes.", "Anna Maria"),
        ("MAN #2 (on the radio):\nOver.", "Over.", "MAN #2"),
        ("(sighs)\nDR. O'NEIL: Fine.", "Fine.", "DR. O'NEIL"),
        ("[SPEAKER_00]: Fine.", "Fine.", "SPEAKER_00"),
        ("- ANNA: Ready?\n- BOB: Yes.", "Ready? Yes.", None),
        ("-[gasps]\n-Who is it?", "Who is it?", None),
        ("(sighs) I think (laughs), yes.", "I think, yes.", None),
        ("[wind howling\nin the rigging] Hold on!", "Hold on!", None),
        ("♪ Yo ho\nand a bottle ♪\nStop that.", "Stop that.", None),
        ("♪♪ Welcome back.", "Welcome back.", None),
        ("<ruby>港<rp>(</rp><rt>みなと</rt><rp>)</rp></ruby>を<ruby>出<rt>で</ruby>た", "港を出た", None),
        ("（田中）港(みなと)を出た", "港を出た", None),
        ("¶ Yo ho ¶\n#And a bottle#\n🎵 of rum 🎵 Stop.", "Stop.", None),
        ("McCOY: He is dead.", "He is dead.", "McCOY"),
        ("-Yes. -No.", "Yes. No.", None),
        ("КАПИТАН: Мы ушли.", "Мы ушли.", "КАПИТАН"),
        ("Narrator: It was late.", "It was late.", "Narrator"),
        ("Remember: we leave at 10:30.", "Remember: we leave at 10:30.", None),
        ("-5 degrees, and my 401(k) is gone.", "-5 degrees, and my 401(k) is gone.", None),
        ("He left (as I told you) at noon.", "He left (as I told you) at noon.", None),
        ("HERE IS THE THING: WE LEFT", "HERE IS THE THING: WE LEFT", None),
    ],
)
def test_only_what_is_spoken_is_kept(tmp_path, shown, spoken, speaker):
    corpus = subtitled(tmp_path, shown, "Plain words.")
    assert [(e.text, e.speaker) for e in corpus.examples] == [(spoken, speaker), ("Plain words.", None)]


def test_a_meetings_attendees_may_have_any_name(tmp_path):
    said = [("bob's iPad", "Hi."), ("Cruz, Ana de la (she/her)", "Note: we left."), ("bob's iPad", "Ho.")]
    corpus = subtitled(tmp_path, *(f"{name}: {text}" for name, text in said))
    assert [(e.speaker, e.text) for e in corpus.examples] == said


def test_cues_without_speech_are_left_out_and_counted_unless_they_are_asked_for(tmp_path):
    cues = ["[wind howling]", "♪", "(sighs)", "Anna: Hi.", "Anna: Ho."]
    corpus = subtitled(tmp_path, *cues)
    assert [(e.text, e.speaker) for e in corpus.examples] == [("Hi.", "Anna"), ("Ho.", "Anna")]
    (problem,) = corpus.problems
    assert (problem.kind, problem.severity) == ("not_speech", "warning")
    assert all(n in problem.message for n in ("2 sound descriptions", "1 music cue", "2 speaker names"))
    assert texts(subtitled(tmp_path, *cues, keep_markers=True)) == [*cues[:3], "Hi.", "Ho."]


@pytest.mark.parametrize("suffix", ["ass", "ssa", "ttml", "sbv", "txt"])
def test_other_forms_of_subtitles(tmp_path, suffix):
    subtitles = pysubs2.SSAFile()
    subtitles.append(pysubs2.SSAEvent(500, 3250, r"{\i1}We left{\i0}\Nat noon. [thud]"))
    content = "0:00:00.500,0:00:03.250\nWe left\nat noon.\n"
    if suffix != "sbv":
        content = subtitles.to_string("srt" if suffix == "txt" else suffix)
    touch(tmp_path, "talk.wav")
    write(tmp_path / f"talk.{suffix}", content)
    assert (texts(load(tmp_path)), spans(load(tmp_path))) == (["We left at noon."], [(0.5, 3.25)])
