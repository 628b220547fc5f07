import json
import zipfile
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from support.reading import faults, load, texts, wav_bytes
from support.speech import babble

from eartune import DataError
from eartune.data import read as reading
from eartune.data import stream
from eartune.data.read import all_of


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(stream, "BUFFER_ROWS", 4)


def numbers(start=0, stop=10):
    return ({"text": str(n), "label": n % 2} for n in range(start, stop))


def passed(corpus, spool=None, chunks=None):
    return [int(text) for chunk in islice(corpus.stream.chunks(spool), chunks) for text in texts(chunk)]


def test_an_endless_source_is_read_no_further_than_the_buffer():
    taken = count()
    corpus = load({"text": "a", "label": next(taken)} for _ in count())
    assert (len(corpus.examples), next(taken)) == (stream.BUFFER_ROWS, stream.BUFFER_ROWS + 1)


def test_the_buffer_is_bounded_by_the_audio_that_it_holds(monkeypatch):
    monkeypatch.setattr(stream, "BUFFER_BYTES", 50 * 4000)
    corpus = load((np.zeros(1000, np.float32), 16_000, "hi") for _ in count())
    assert [len(chunk.examples) for chunk in islice(corpus.stream.chunks(), 3)] == [50, 50, 50]


def test_a_source_that_ends_within_the_buffer_is_no_stream(small):
    assert load(numbers(0, 4)).stream is None
    assert load(numbers(0, 5)).stream is not None


def test_what_can_begin_again_needs_no_spool(small, tmp_path):
    corpus = load(numbers)
    assert passed(corpus, tmp_path, chunks=2) == list(range(8))
    assert passed(corpus, tmp_path) == list(range(10))
    assert list(tmp_path.iterdir()) == []


def test_a_generator_is_replayed_from_its_spool_and_only_from_there(small, tmp_path):
    corpus = load(numbers())
    assert passed(corpus, tmp_path, chunks=2) == list(range(8))
    assert passed(corpus, tmp_path) == passed(corpus, tmp_path) == list(range(10))
    with pytest.raises(DataError, match="only once"):
        passed(corpus)


@pytest.mark.parametrize("resumes_at", [0, 8])
def test_a_new_process_neither_loses_nor_repeats_rows(small, tmp_path, resumes_at):
    passed(load(numbers(0, 20)), tmp_path, chunks=2)
    assert passed(load(numbers(resumes_at, 20)), tmp_path) == list(range(20))


def test_a_kill_while_writing_leaves_a_spool_that_resumes(small, tmp_path, monkeypatch):
    def killed(partial, _):
        partial.write_bytes(partial.read_bytes()[:40])
        raise KeyboardInterrupt

    chunks = load(numbers()).stream.chunks(tmp_path)
    next(chunks)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", killed)
        next(chunks)
    assert [path.name for path in tmp_path.glob("*chunk-*")] == ["chunk-000000.zip"]
    assert passed(load(numbers()), tmp_path) == list(range(10))


def test_the_spool_keeps_every_kind_of_row(small, tmp_path):
    rows = [
        {"audio": babble(0.1), "sampling_rate": 8000, "text": "Grüße", "speaker": "0036", "language": "de"},
        {"audio": wav_bytes(0.1), "labels": [3, 4]},
        {"audio": "a.wav", "text": "b", "start": 1, "end": 2},
        {"audio": "a.wav"},
    ] * 2
    corpus = load(iter(rows))
    copy = next(corpus.stream.chunks(tmp_path))
    assert repr(copy.examples) == repr(corpus.examples)
    assert np.array_equal(copy.examples[0].audio.samples, babble(0.1))
    assert faults(copy) == [("missing_text", 4)]


def test_a_newer_or_damaged_spool_is_refused(small, tmp_path):
    with zipfile.ZipFile(tmp_path / "chunk-000000.zip", "w") as archive:
        archive.writestr("rows.json", json.dumps({"format_version": 99}))
    with pytest.raises(DataError, match="newer eartune"):
        passed(load(numbers()), tmp_path)
    (tmp_path / "chunk-000000.zip").write_bytes(b"junk")
    with pytest.raises(DataError, match="damaged"):
        passed(load(numbers()), tmp_path)


def test_streams_combine_with_each_other_and_with_lists(small, tmp_path):
    corpus = load([numbers(0, 10), list(numbers(10, 12)), numbers(12, 18)])
    assert sorted(passed(corpus, tmp_path)) == sorted(passed(corpus, tmp_path)) == list(range(18))


def test_a_stream_is_drained_for_scoring_only_if_it_ends(small, monkeypatch):
    whole = all_of(load(numbers()))
    assert (texts(whole), whole.stream) == (list(map(str, range(10))), None)
    monkeypatch.setattr(reading, "MAX_DRAINED_ROWS", 100)
    with pytest.raises(DataError, match="has not ended"):
        all_of(load(numbers(0, 10**12)))


def test_a_source_that_raises_is_named_with_its_row():
    with pytest.raises(DataError, match=r"generator:3 .*ZeroDivisionError"):
        load({"text": "a", "label": 2 // n} for n in (2, 1, 0))
