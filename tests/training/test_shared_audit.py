"""Several processes each decode only their share of the audio, and find what one would."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
import soundfile
from support.decodes import decoded, note_decodes, read_as_stream
from support.processes import launch
from support.runs import command, finished, job, logged
from support.speech import babble, write_manifest

import eartune
from eartune.audio.clip import ArrayClip, BytesClip, DeferredClip, FileClip
from eartune.data.audit import audit, measuring, sharing
from eartune.data.corpus import Corpus
from eartune.data.example import Example
from eartune.data.fingerprint import fingerprint


@dataclass
class Thread:
    rank: int
    size: int
    board: list
    barrier: threading.Barrier

    def on_all(self, action):
        self.board[self.rank] = json.dumps(action())
        self.barrier.wait()
        values = list(map(json.loads, self.board))
        self.barrier.wait()
        return values


def audited_together(corpora):
    board, barrier = [None] * len(corpora), threading.Barrier(len(corpora), timeout=60)
    teams = [Thread(rank, len(corpora), board, barrier) for rank in range(len(corpora))]
    with ThreadPoolExecutor(len(corpora)) as pool:
        return list(pool.map(lambda corpus, team: audit(corpus, team=team), corpora, teams))


def corpus_of(clips):
    return Corpus("rows", [Example("a cat", clip, line=line) for line, clip in enumerate(clips, 1)])


def clips_of_each_kind(folder, seed):
    samples, path = babble(0.5, seed), folder / f"{seed}.wav"
    soundfile.write(path, samples, 16_000)
    array = ArrayClip(samples, 16_000)
    return [FileClip(str(path)), BytesClip(path.read_bytes()), array, DeferredClip(lambda: array, "A row")]


def test_each_clip_is_decoded_once_and_all_find_the_same_faults(tmp_path, monkeypatch):
    good = [clip for seed in range(2) for clip in clips_of_each_kind(tmp_path, seed)]
    corpus = corpus_of([FileClip(str(tmp_path / "gone.wav")), *good, None, BytesClip(b"not audio")])
    calls, measure = [], measuring.measure
    monkeypatch.setattr(measuring, "measure", lambda clip: calls.append(clip) or measure(clip))
    monkeypatch.setattr(sharing, "CHUNK_ROWS", 3)  # so that the last chunk leaves one process no row
    shared = audited_together([corpus] * 3)
    assert len(calls) == len(good) + 1
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "empty"))
    alone = audit(corpus)
    assert len(alone.errors) == 3 and alone.warnings
    for found in shared:
        assert (found.examples, found.problems, found.formats) == (
            alone.examples,
            alone.problems,
            alone.formats,
        )
        assert fingerprint(found) == fingerprint(alone)


@pytest.mark.parametrize("kind", range(4), ids=["file", "bytes", "array", "deferred"])
def test_processes_that_differ_only_in_their_audio_do_not_take_each_others_measures(kind, tmp_path):
    corpora = [corpus_of([clips_of_each_kind(tmp_path, seed)[kind]]) for seed in range(2)]
    first, second = map(fingerprint, audited_together(corpora))
    assert first == fingerprint(audit(corpora[0])) != fingerprint(audit(corpora[1])) == second


def run(tmp_path, options, patch=None, **second):
    (cache := tmp_path / "cache").mkdir(exist_ok=True)
    arguments = [command(**options), tmp_path / "log", patch, command(**options | second)]
    return [finished(process) for process in launch(*arguments, EARTUNE_CACHE=str(cache))]


def test_two_processes_each_decode_half_of_every_set(tiny, tmp_path, monkeypatch):
    options = job("ctc", tiny, tmp_path, rows=6) | {"max_steps": 1, "blend": 0, "out": tmp_path / "run"}
    options["eval"] = write_manifest(tmp_path, 2, "dev.csv", seed=1)
    options["test"] = write_manifest(tmp_path, 2, "test.csv", seed=2)
    options["keep"] = tmp_path / "long"
    options["keep"].mkdir()
    for seed in range(2):
        soundfile.write(options["keep"] / f"{seed}.wav", babble(3, seed), 16_000)
    assert run(tmp_path, options, note_decodes) == [0, 0], (tmp_path / "log").read_text()
    first, second = decoded(tmp_path / "cache")
    assert len(first) == len(second) == 6
    assert {*first, *second} == {path.name for path in tmp_path.rglob("*.wav")}
    assert sorted(decoded(tmp_path / "cache", "cut")) == [["0.wav"], ["1.wav"]]

    # One process takes the run for its own, and finds both processes' measures in the cache.
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(measuring, "measure", None)
    assert eartune.train(**options).resumed_from == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("ends", "Process 1 read other rows"),
        ("differs", "Process 1 read other rows"),
        ("fails", "cannot be used"),
    ],
)
def test_a_streams_buffers_are_shared_until_one_process_departs(tiny, tmp_path, change, message):
    options = job("ctc", tiny, tmp_path) | {"max_steps": 5, "no_eval": True, "out": tmp_path / "run"}
    header_and_two_buffers = options["data"].read_text().splitlines()[:9]
    last = {"ends": [], "differs": ["clip-0-0.wav,no,s"], "fails": ["gone.wav,no,s"]}[change]
    (other := tmp_path / "other.csv").write_text("\n".join(header_and_two_buffers + last))
    assert run(tmp_path, options, read_as_stream, data=other) == [1, 1]
    assert (tmp_path / "log").read_text().count(message) == 2 and len(logged(options["out"])) == 2
    shares = [sorted(names[:4]) for names in decoded(tmp_path / "cache")]
    assert shares == [[f"clip-0-{row}.wav" for row in rows] for rows in ((0, 1, 4, 5), (2, 3, 6, 7))]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (None, "a.csv", "differ in --test"),
        ("a.csv", "b.csv", "Process 1 read other rows"),
        ("a.csv", "gone.csv", "gone.csv: no such file"),
    ],
)
def test_processes_with_other_test_sets_all_stop_with_the_cause(tiny, tmp_path, first, second, message):
    options = job("ctc", tiny, tmp_path, rows=4) | {"no_eval": True, "out": tmp_path / "run"}
    for seed, name in enumerate(("a.csv", "b.csv"), 1):
        write_manifest(tmp_path, 2, name, seed)
    options |= {"test": tmp_path / first} if first else {}
    assert run(tmp_path, options, test=tmp_path / second) == [2, 2]
    assert (tmp_path / "log").read_text().count(message) == 2
