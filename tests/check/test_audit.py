import logging
import shutil

import numpy as np
import pytest
import soundfile
from support.recordings import corpus_of, found, spoken
from support.speech import babble

from eartune.audio.clip import ArrayClip, DeferredClip, FileClip
from eartune.audio.shapes import to_clip
from eartune.data.audit import audit, overlap
from eartune.data.example import Problem
from eartune.data.fingerprint import fingerprint
from eartune.errors import BadRowsError, DataError
from eartune.jobs.strict_audit import strict_audit, warn_of_overlap


def array(samples):
    return ArrayClip(np.asarray(samples, np.float32), 16_000)


@pytest.fixture
def spoilt(tmp_path):
    good = spoken(tmp_path, "good.wav")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "cut.wav").write_bytes((tmp_path / "good.wav").read_bytes()[:9000])
    soundfile.write(tmp_path / "nan.wav", np.full(800, np.nan), 16_000, subtype="FLOAT")
    names = ["gone.wav", "empty.wav", "text.wav", "cut.wav", "nan.wav"]
    return corpus_of(
        [good, *(FileClip(str(tmp_path / name)) for name in names), spoken(tmp_path, "b.wav", 2)]
    )


def test_every_bad_row_is_listed_at_once_with_line_and_path(spoilt):
    kinds = ["missing_audio", "empty_audio", "undecodable_audio", "cut_off_audio", "non_finite_audio"]
    assert found(audit(spoilt)) == list(enumerate(kinds, 3))
    with pytest.raises(BadRowsError, match=r"(?s)5 of 7 rows.*--skip-bad") as refusal:
        strict_audit(spoilt)
    for example in spoilt.examples[1:-1]:
        assert f"{example.where}  {example.audio.path}" in str(refusal.value)


def test_bad_rows_are_skipped_only_when_asked_and_are_counted(spoilt, caplog):
    spoilt.problems += [Problem("bad_row", "error", "train.csv", 9, message) for message in ("a", "b")]
    result = strict_audit(spoilt, skip_bad=True)
    assert (result.rows, result.skipped) == (8, 6)
    assert [(example.line, example.seconds) for example in result.examples] == [(2, 1.0), (8, 2.0)]
    assert "Skipping 6 of 8 rows" in caplog.text


def test_skipping_cannot_leave_nothing(tmp_path):
    with pytest.raises(BadRowsError, match="leaves none"):
        strict_audit(corpus_of([FileClip(str(tmp_path / "gone.wav"))]), skip_bad=True)


def test_warnings_name_their_rows_and_keep_them():
    voice = babble(1)
    rows = [
        array(voice),
        array(np.full(16_000, 0.2)),
        array(np.clip(voice * 20, -1, 1)),
        array(voice * 30_000),
        {"audio": array(babble(1, 1)), "text": "word " * 20},
        {"audio": array(babble(10, 2)), "text": "yes"},
        {"audio": array(babble(1, 3)), "text": " "},
        {"audio": array(babble(1, 4)), "seconds": 3.0},
        {"audio": array(voice), "text": "A few  words"},
        {"audio": array(voice), "text": "other words"},
    ]
    result = audit(corpus_of(rows))
    assert [kind for _, kind in found(result)] == [
        "silent_audio",
        "clipped_audio",
        "unscaled_audio",
        "text_too_long_for_audio",
        "text_too_short_for_audio",
        "empty_transcript",
        "wrong_duration",
        "duplicate",
        "conflicting_transcripts",
    ]
    assert [line for line, _ in found(result)] == list(range(3, 12))
    assert (result.skipped, result.examples[7].seconds) == (0, 1.0)


def test_ordinary_rows_give_no_warning():
    voice = babble(1)
    rows = [
        array(voice / np.abs(voice).max()),
        array(voice / 30),
        array(voice / voice.std()),  # a feature extractor's input_values
        {"audio": array(np.zeros(16_000)), "text": ""},
        {"audio": array(babble(6, 1)), "text": "今天天气很好我们去公园散步吧"},
        {"audio": array(babble(0.2, 2)), "text": "seven"},
        {"audio": array(voice), "text": "ein paar Worte"},
        {"audio": array(voice), "task": "translate"},
    ]
    assert found(audit(corpus_of(rows))) == []


def test_channels_that_would_cancel_are_heard(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([babble(1), -babble(1)], 1), 16_000)
    assert found(audit(corpus_of([FileClip(str(tmp_path / "a.wav"))]))) == []


def test_a_classifiers_rows():
    rows = [("fine", "good"), (" ", "good"), ("odd", None), ("FINE", "bad"), ("fine", "good"), ("ok", "Good")]
    result = audit(corpus_of([{"text": text, "label": label} for text, label in [*rows, ("zero", 0)]]))
    assert found(result) == [
        (3, "empty_text"),
        (4, "missing_label"),
        (5, "conflicting_labels"),
        (6, "duplicate"),
        (7, "similar_labels"),
    ]
    assert result.skipped == 2


def test_a_model_sees_measured_seconds_and_decoded_labels():
    def decode_labels(ids):
        if 0 in ids:
            raise DataError("Another tokenizer made these.")
        return "".join(map(chr, ids))

    def faults(example):
        if example.seconds > 1.5:
            yield Problem.error(example, "too_long", example.text)

    rows = [(1, (104, 105)), (2, (110, 111)), (0.5, (0,))]
    corpus = corpus_of([{"audio": array(babble(s)), "text": "", "label_ids": ids} for s, ids in rows])
    result = audit(corpus, faults=faults, decode_labels=decode_labels)
    assert [example.text for example in result.examples] == ["hi"]
    assert (found(result), result.problems[0].message) == ([(3, "too_long"), (4, "bad_labels")], "no")


def test_deferred_audio_is_fetched_once_and_its_failure_is_a_row_error():
    calls = []
    good = DeferredClip(lambda: calls.append(1) or array(babble(1)), "row 1")
    bad = DeferredClip(lambda: to_clip(np.zeros((5, 100)), 16_000), "row 2")
    assert (found(audit(corpus_of([good, bad]))), calls) == ([(3, "bad_array")], [1])


def test_the_same_audio_under_another_name_and_format_is_reported(tmp_path, caplog):
    heard = [spoken(tmp_path, f"{seed}.wav", seed=seed) for seed in range(3)]
    training = audit(corpus_of([{"audio": clip, "speaker": "ann"} for clip in heard]))
    samples, rate = soundfile.read(heard[1].path, dtype="int16")
    soundfile.write(tmp_path / "other.flac", samples, rate)
    rows = [
        {"audio": spoken(tmp_path, "new.wav", seed=9), "speaker": "bob"},
        {"audio": FileClip(str(tmp_path / "other.flac")), "speaker": "bob"},
        {"audio": spoken(tmp_path, "newer.wav", seed=10), "speaker": "ann"},
    ]
    other = audit(corpus_of(rows, "test.csv"))
    problems = overlap(training, other)
    assert [(problem.line, problem.kind) for problem in problems] == [
        (3, "shared_audio"),
        (4, "shared_speaker"),
    ]
    assert "train.csv:3" in problems[0].message
    warn_of_overlap(training, other, "test.csv")
    assert [record.levelno for record in caplog.records] == [logging.WARNING] * 2


def test_shared_texts_and_unseen_labels_are_reported():
    training = audit(corpus_of([{"text": "Where is my card?", "label": 1}]))
    other = audit(corpus_of([{"text": "hello", "label": "2"}, {"text": "where is my card?", "label": "1"}]))
    assert [(p.line, p.kind) for p in overlap(training, other)] == [(3, "shared_text"), (2, "unseen_label")]


def test_a_fingerprint_follows_content_and_names_what_changed(tmp_path):
    clips = [spoken(tmp_path, f"{seed}.wav", seed=seed) for seed in range(3)]
    moved = [FileClip(shutil.copy(clip.path, clip.path + ".copy")) for clip in clips]
    first = fingerprint(audit(corpus_of(clips)))

    def changed(rows):
        second = fingerprint(audit(corpus_of(rows, "elsewhere.csv")))
        return {key for key in first if first[key] != second[key]}

    assert changed(moved) == set()
    assert changed(clips[::-1]) == {"audio"}
    assert changed([*clips[:2], spoken(tmp_path, "new.wav", seed=7)]) == {"audio"}
    assert changed([*clips[:2], {"audio": clips[2], "text": "other words"}]) == {"text"}


@pytest.mark.real
def test_real_recordings_raise_no_false_alarm(corpora):
    clips = [FileClip(str(path)) for path in sorted((corpora / "digits" / "clips").iterdir())]
    assert (
        found(audit(corpus_of([{"audio": clip, "text": f"take {n % 9}"} for n, clip in enumerate(clips)])))
        == []
    )
