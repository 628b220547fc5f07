import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.recordings import corpus_of, spoken

from eartune.audio.clip import FileClip
from eartune.data.audit import audit, measuring
from eartune.data.audit import cache as audit_cache


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "data").mkdir()
    return [spoken(tmp_path / "data", f"{seconds}.wav", seconds) for seconds in (1, 2, 3)]


@pytest.fixture
def decoded(monkeypatch):
    calls, measure = [], measuring.measure
    monkeypatch.setattr(measuring, "measure", lambda clip: calls.append(clip) or measure(clip))
    return calls


def lengths(clips):
    return [example.seconds for example in audit(corpus_of(clips)).examples]


def test_a_second_audit_decodes_only_what_changed(cache, clips, decoded, tmp_path):
    assert (lengths(clips), lengths(clips), len(decoded)) == ([1, 2, 3], [1, 2, 3], 3)
    spoken(tmp_path / "data", "1.wav", 0.5)
    os.utime(clips[1].path, (1, 1))
    assert lengths(clips) == [0.5, 2, 3]
    assert set(decoded[3:]) == set(clips[:2])
    assert len(list((tmp_path / "data").iterdir())) == 3


def test_segments_of_one_file_have_entries_of_their_own(cache, clips):
    segments = [FileClip(clips[2].path, 0, 1), FileClip(clips[2].path, 1, 2.5), clips[2]]
    assert lengths(segments) == lengths(segments) == [1, 1.5, 3]


def test_a_corrupt_cache_is_replaced(cache, clips, decoded):
    lengths(clips)
    (database,) = cache.iterdir()
    database.write_bytes(b"rubbish" * 1000)
    assert (lengths(clips), lengths(clips), len(decoded)) == ([1, 2, 3], [1, 2, 3], 6)


def test_a_damaged_entry_is_measured_again(cache, clips):
    lengths(clips)
    with closing(sqlite3.connect(next(cache.iterdir()))) as database, database:
        database.execute("UPDATE measures SET entry = zeroblob(length(entry))")
    assert lengths(clips) == [1, 2, 3]


def test_a_cache_that_cannot_be_written_is_harmless(cache, clips):
    cache.write_text("a file where the folder should be")
    assert lengths(clips) == [1, 2, 3]


def test_a_cache_that_another_process_holds_is_harmless(cache, clips, monkeypatch):
    lengths(clips[:1])
    monkeypatch.setattr(audit_cache, "LOCK_WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(next(cache.iterdir()))) as database:
        database.execute("BEGIN EXCLUSIVE")
        assert lengths(clips) == [1, 2, 3]


def test_audits_side_by_side_share_one_cache(cache, clips, decoded):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lengths, [clips] * 4)) == [[1, 2, 3]] * 4
    decoded.clear()
    assert (lengths(clips), decoded) == ([1, 2, 3], [])


def test_results_keep_their_order_across_chunks(cache, clips, monkeypatch):
    monkeypatch.setattr(measuring, "CHUNK_ROWS", 2)
    assert lengths(clips * 3) == [1, 2, 3] * 3
