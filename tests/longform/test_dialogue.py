import io
import logging
import re

import numpy as np
import pytest
import soundfile
import srt
import webvtt
from support.ctc import save_ctc
from support.longform import RATE, SOUNDS, Alphabet, Listener, noise, read_aloud, silence

import eartune
from eartune.audio.shapes import to_clip
from eartune.data.read import read
from eartune.inference.recordings import recordings_of
from eartune.inference.transcripts import transcripts_of
from eartune.longform.alignment.transcript import tokens_of
from eartune.longform.sides import Sides
from eartune.longform.utterances.from_text import rows_from_text
from eartune.options import DataOptions, DecodeOptions

TURNS = [(0, [0, 1]), (1, [2, 3, 4]), (0, [5, 6, 7]), (1, [8, 9]), (0, [10])]


def call(turns=TURNS, gap=0.2):
    """(time, 2), with each turn's words on its own channel."""
    stretches = []
    for channel, numbers in turns:
        said = np.concatenate(
            [*(each for at in numbers for each in (SOUNDS[at], silence(0.05))), silence(gap)]
        )
        stretches.append(np.outer(said, np.eye(2, dtype=np.float32)[channel]))
    return np.concatenate(stretches)


def written(turns):
    return [(channel, " ".join(f"w{number}" for number in numbers)) for channel, numbers in turns]


def listener(**traits):
    return eartune.Model(Listener(**traits), "listener")


@pytest.mark.parametrize("times_words", [True, False])
@pytest.mark.parametrize("repeats", [1, 5])
def test_a_call_is_a_dialogue_in_text_json_and_subtitles(tmp_path, times_words, repeats):
    turns = TURNS[:4] * repeats
    soundfile.write(tmp_path / "call.wav", call(turns), RATE, "FLOAT")
    result = eartune.transcribe(
        listener(times_words=times_words), tmp_path / "call.wav", channel="each", out=tmp_path / "out"
    )
    expected = written(turns)
    labelled = [f"Channel {channel}: {text}" for channel, text in expected]
    assert [(each["channel"], each["text"]) for each in result.to_json()["segments"]] == expected
    assert result.text.split("\n") == [text for _, text in expected]
    assert result.words is None
    assert result.path.read_text().splitlines() == labelled
    cues = list(srt.parse(result.to_srt()))
    assert [cue.content for cue in cues] == labelled
    times = [time for cue in cues for time in (cue.start, cue.end)]
    assert times == sorted(times)
    captions = webvtt.from_buffer(io.StringIO(result.to_vtt()))
    assert [f"{caption.voice}: {caption.text}" for caption in captions] == labelled


def test_a_word_in_a_short_pause_comes_between():
    turns = [(0, [0, 1]), (1, [2]), (0, [3, 4])]
    result = listener().transcribe((call(turns, gap=0), RATE), channel="each", words=True)
    assert [(each.channel, each.text) for each in result.segments] == written(turns)
    assert [(each.channel, each.word) for each in result.words] == list(
        zip([0, 0, 1, 0, 0], ["w0", "w1", "w2", "w3", "w4"], strict=True)
    )


def test_people_who_talk_at_once_keep_their_sentences_and_their_times():
    frames = call([(0, [0, 1, 2, 3, 4, 5])])
    other = call([(1, [6, 7])])
    frames[RATE : RATE + len(other)] += other
    result = listener().transcribe((frames, RATE), channel="each", words=True)
    assert result.text == "w0 w1 w2 w3 w4 w5\nw6 w7"
    assert [word.start for word in result.words] == sorted(word.start for word in result.words)
    first, second = srt.parse(result.to_srt())
    assert first.start < second.start < second.end < first.end


@pytest.mark.parametrize(("gain", "delay"), [(0.1, 0), (0.01, 0), (0.03, 0.25)])
def test_a_voice_that_leaks_into_the_other_channel_is_written_once(gain, delay):
    clean = call(gap=1)
    leaky = clean + gain * np.roll(clean[:, ::-1], round(delay * RATE), axis=0)
    result = listener().transcribe((leaky, RATE), channel="each")
    assert [(each.channel, each.text) for each in result.segments] == written(TURNS)
    assert len(listener().transcribe((leaky, RATE), channel=0).text.split()) == 11


def test_a_quiet_side_that_talks_over_a_loud_one_is_no_leak():
    frames = call([(0, range(8))])
    quiet = call([(1, range(11, 5, -1))])
    frames[: len(quiet)] += 0.03 * quiet
    result = listener().transcribe((frames, RATE), channel="each")
    assert sorted(map(str.split, result.text.split("\n")), key=len) == [
        [f"w{n}" for n in side] for side in (range(11, 5, -1), range(8))
    ]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_a_dialogues_subtitles_are_read_back_on_their_channels(tmp_path, format):
    soundfile.write(tmp_path / "call.wav", call(), RATE, "FLOAT")
    eartune.transcribe(listener(), tmp_path / "call.wav", channel="each", format=format, out=tmp_path)
    assert [(row.audio.channel, row.text) for row in read(tmp_path, DataOptions()).examples] == written(TURNS)


def test_one_channel_and_the_note_for_none(caplog):
    caplog.set_level(logging.INFO, "eartune")
    right = listener().transcribe((call(), RATE), channel="right")
    assert right.text == "w2 w3 w4 w8 w9"
    assert "channel" not in right.to_json()["segments"][0]
    doubled = (call().sum(axis=1, keepdims=True).repeat(2, axis=1), RATE)
    listener().transcribe(doubled)
    assert "--channel" not in caplog.text
    listener().transcribe([(call(), RATE)] * 3)
    assert caplog.text.count("--channel each") == 1
    listener().transcribe(doubled, channel="each")
    assert "twice" in caplog.text


def test_a_recording_without_the_channel_does_not_stop_the_others(tmp_path):
    given = [(SOUNDS[0], RATE), tmp_path / "gone.wav", (call(), RATE)]
    mono, gone, stereo = listener().transcribe(given, channel=1)
    assert "one channel" in mono.error and "does not exist" in gone.error and stereo.text
    mono, gone, stereo = listener().transcribe(given, channel="each")
    assert mono.text == "w0" and "does not exist" in gone.error and len(stereo.segments) == len(TURNS)


def test_the_command_labels_each_turn(tiny, cli, tmp_path):
    soundfile.write(tmp_path / "call.wav", call(gap=1), RATE)
    lines = cli("transcribe", tiny(save_ctc), tmp_path / "call.wav", "--channel", "each").out.splitlines()
    labels = [line[:10] for line in lines if line.startswith("Channel")]
    assert labels == [f"Channel {channel}:" for channel, _ in TURNS]
    assert (
        "--channel is 'both'" in cli("transcribe", "unloaded", tmp_path / "call.wav", "--channel", "both").err
    )


def test_parts_are_given_as_they_are_heard():
    model, seen = Listener(), []
    recordings = recordings_of((call(TURNS * 12).sum(axis=1), RATE), None)
    [result] = transcripts_of(
        model, recordings, DecodeOptions(), heard=lambda part: seen.append((len(model.batches), part))
    )
    assert " ".join(part.prediction.text for _, part in seen) == result.text
    assert seen[0][0] == 1 < seen[-1][0]


def test_segment_gives_each_row_the_channel_that_speaks_in_it(tmp_path, caplog):
    caplog.set_level(logging.INFO, "eartune")
    audio, subtitles = tmp_path / "call.wav", tmp_path / "call.srt"
    soundfile.write(audio, call(gap=3) * [1, 0.2], RATE, "FLOAT")
    subtitles.write_text(re.sub(r"Channel \d: ", "", listener().transcribe(audio, channel="each").to_srt()))

    def rows(**options):
        manifest = eartune.segment(audio, subtitles, out=tmp_path / "rows", **options).manifest
        return [(row.audio.channel, row.text) for row in read(manifest, DataOptions()).examples]

    assert rows(channel="each") == written(TURNS)
    assert {channel for channel, _ in rows(channel=1)} == {1}
    assert "--channel" not in caplog.text
    assert {channel for channel, _ in rows()} == {None}
    assert "--channel each" in caplog.text


def test_segment_keeps_the_channels_of_a_table_and_aligns_no_json(tmp_path):
    audio, table = tmp_path / "call.wav", tmp_path / "turns.csv"
    soundfile.write(audio, call(), RATE)
    table.write_text('start,end,channel,text\n0,1,B,"Hi, you."\n0.5,1.5,,Ho.\n1,2,B,Bye.\n')
    manifest = eartune.segment(audio, table, out=tmp_path / "rows", channel=0).manifest
    rows = read(manifest, DataOptions()).examples
    assert [(row.audio.channel, row.text) for row in rows] == [(1, "Hi, you. Bye."), (0, "Ho.")]
    table.write_text("start,end,channel,text\n0,1,2,Hi.\n")
    with pytest.raises(eartune.DataError, match="no channel 2"):
        eartune.segment(audio, table, out=tmp_path / "rows")
    with pytest.raises(eartune.DataError, match="neither plain text nor timed"):
        eartune.segment(audio, table.rename(tmp_path / "turns.json"), out=tmp_path / "rows")


def test_untimed_text_is_cut_where_the_other_side_takes_over():
    turns = [
        "Good morning this is the harbour office.",
        "Hello I am calling about a boat.",
        "Which one is it.",
    ]
    frames, times, seconds = read_aloud(" ".join(turns))
    sound = np.zeros((round(seconds * RATE), 2), np.float32)
    speakers = [number % 2 for number, turn in enumerate(turns) for _ in turn.split()]
    for (start, end), channel in zip(times, speakers, strict=True):
        sound[round(start * RATE) : round(end * RATE), channel] = noise(1)[
            : round(end * RATE) - round(start * RATE)
        ]
    text = "\n".join(
        f"{name}: {turn}" for name, turn in zip(["Agent", "Speaker 2", "Agent"], turns, strict=True)
    )
    tokens = tokens_of(text, Alphabet(), None)
    rows = rows_from_text(text, tokens, frames, seconds, 20, Sides(to_clip(sound, RATE)))
    assert [(row.channel, row.text) for row in rows if not row.doubt] == list(
        zip([0, 1, 0], turns, strict=True)
    )
    assert [row.text for row in rows_from_text(text, tokens, frames, seconds, 20) if not row.doubt] == [
        " ".join(turns)
    ]
