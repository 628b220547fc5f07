"""Kills, damage, full disks and vanishing files: the run must end with the weights it would have had."""

import errno
import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from filelock import FileLock
from support.planted import limit_file_size
from support.runs import BUILDERS, command, distance, finished, job, logged, start
from support.speech import write_manifest

import eartune
from eartune.training import checkpoints, loop, memory, sizing, tensor_files
from eartune.training.step import Step


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while process.is_alive() and not condition():
        assert time.monotonic() < deadline
        time.sleep(0.003)


def before_step(monkeypatch, number, action):
    take = Step.take

    def watched(self, step, *rest):
        if step == number:
            action()
        return take(self, step, *rest)

    monkeypatch.setattr(Step, "take", watched)


@pytest.mark.parametrize(
    ("family", "more"), [*((family, {}) for family in BUILDERS), ("encoder-decoder", {"freeze": "encoder"})]
)
def test_sigkill_at_random_moments_changes_no_bit(family, more, tiny, tmp_path):
    options = job(family, tiny, tmp_path) | {"max_steps": 8, "save_every": 2, "eval_every": 4, **more}
    whole, killed, log = tmp_path / "whole", tmp_path / "killed", tmp_path / "log"
    assert finished(start(command(**options, out=whole), log)) == 0, log.read_text()

    rng, codes = random.Random(family), []
    moments = [
        lambda: len(logged(killed)) >= 3,
        lambda: any(killed.glob("checkpoints/.partial-*")),
        lambda: len(logged(killed)) >= 6,
        lambda: len(logged(killed)) >= 8,
    ]
    # Only the first depends on the family, so the cheapest one takes the rest.
    for number, moment in enumerate(moments if family == "ctc" else moments[:1]):
        process = start(command(**options, out=killed), log)
        wait_for(moment, process)
        time.sleep(0 if number == 1 else rng.uniform(0, 0.03))
        process.kill()
        codes.append(finished(process))
    assert -signal.SIGKILL in codes and set(codes) <= {0, -signal.SIGKILL}, log.read_text()
    assert finished(start(command(**options, out=killed), log)) == 0, log.read_text()
    assert "Resuming from step" in log.read_text()
    assert distance(whole, killed) == 0
    for event, figure in (("update", "loss"), ("validation", "error")):
        assert [line[figure] for line in logged(killed, event)] == [
            line[figure] for line in logged(whole, event)
        ]


def short_job(tiny, folder):
    """Three steps an epoch, so that step 5 is in the middle of the second."""
    return job("ctc", tiny, folder) | {"epochs": 3, "save_every": 2, "no_eval": True, "out": folder / "run"}


@pytest.fixture(scope="module")
def whole(tiny, tmp_path_factory):
    options = short_job(tiny, tmp_path_factory.mktemp("whole"))
    eartune.train(**options)
    return options["out"]


@pytest.fixture
def options(tiny, tmp_path, whole):
    shutil.copytree(whole, tmp_path / "whole")
    return short_job(tiny, tmp_path)


def ends_as_the_whole_run(options, resumed_from):
    assert eartune.train(**options).resumed_from == resumed_from
    assert distance(options["out"], options["out"].parent / "whole") == 0


def interrupt(options, monkeypatch, number=signal.SIGTERM):
    with monkeypatch.context() as patch, pytest.raises(eartune.RunError, match="saved at step 5") as stop:
        before_step(patch, 5, lambda: os.kill(os.getpid(), number))
        eartune.train(**options)
    assert stop.value.exit_code == 128 + number


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(options, monkeypatch, number):
    interrupt(options, monkeypatch, number)
    assert sorted(path.name for path in (options["out"] / "checkpoints").iterdir()) == [
        "step-00000004",
        "step-00000005",
    ]
    ends_as_the_whole_run(options, 5)


def test_another_seed_ends_elsewhere(options):
    eartune.train(**options, seed=1)
    assert distance(options["out"], options["out"].parent / "whole") > 1e-4


def test_each_checkpoint_file_cut_short_or_deleted_is_passed_over(options, monkeypatch, tmp_path, caplog):
    interrupt(options, monkeypatch)
    stopped = options["out"].rename(tmp_path / "stopped")
    names = [path.name for path in (stopped / "checkpoints" / "step-00000005").iterdir()]
    assert len(names) == 4
    for name in names:
        for damage in (lambda path: os.truncate(path, path.stat().st_size // 2), os.unlink):
            shutil.rmtree(options["out"], ignore_errors=True)
            shutil.copytree(stopped, options["out"])
            damage(options["out"] / "checkpoints" / "step-00000005" / name)
            caplog.clear()
            ends_as_the_whole_run(options, 4)
            assert "damaged" in caplog.text and name in caplog.text


def test_a_full_disk_is_named_and_loses_nothing_saved(options, monkeypatch):
    def full(tensors, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(eartune.RunError, match="No space left on device"):
        before_step(patch, 5, lambda: patch.setattr(tensor_files, "save_file", full))
        eartune.train(**options)
    ends_as_the_whole_run(options, 4)


def test_saving_is_tried_before_the_first_step(options, tmp_path):
    assert finished(start(command(**options), tmp_path / "log", limit_file_size)) == 1
    assert "cannot be written" in (tmp_path / "log").read_text() and not logged(options["out"])
    ends_as_the_whole_run(options, 0)


def test_audio_that_vanishes_is_named_and_the_run_resumes(options, monkeypatch, tmp_path):
    clip = tmp_path / "clip-0-3.wav"
    with (
        monkeypatch.context() as patch,
        pytest.raises(eartune.RunError, match=r"train\.csv:5 .*clip-0-3\.wav"),
    ):
        before_step(patch, 1, lambda: clip.rename(tmp_path / "away"))
        eartune.train(**options)
    (tmp_path / "away").rename(clip)
    ends_as_the_whole_run(options, len(logged(options["out"])))


@pytest.mark.parametrize(("more", "clip"), [({}, 3), ({"freeze": "encoder"}, 5)])
def test_with_skip_bad_a_run_goes_on_without_lost_recordings(more, clip, tiny, tmp_path, monkeypatch):
    """One training and one validation recording go. It ends the same whether or not it stopped for them."""
    options = job("ctc", tiny, tmp_path) | {"max_steps": 4, "eval_every": 4, "blend": 0.1, **more}
    options["eval"] = write_manifest(tmp_path, 3, "dev.csv", seed=1)
    clips = {path: path.read_bytes() for path in (tmp_path / f"clip-0-{clip}.wav", tmp_path / "clip-1-0.wav")}

    def train_losing_them(**keywords):
        for path, content in clips.items():
            path.write_bytes(content)
        with monkeypatch.context() as patch:
            begin = loop.Loop._begin
            patch.setattr(loop.Loop, "_begin", lambda *given: [begin(*given), *map(os.unlink, clips)])
            return eartune.train(**options, **keywords)

    unbroken = train_losing_them(out=tmp_path / "whole", skip_bad=True)
    with pytest.raises(eartune.RunError, match=rf"(?s)clip-0-{clip}\.wav.*at step [12]\..*--skip-bad"):
        train_losing_them(out=tmp_path / "run")
    resumed = eartune.train(**options, out=tmp_path / "run", skip_bad=True)
    for result in (unbroken, resumed):
        assert (result.steps, result.skipped, result.before.rows, result.after.rows) == (4, 2, 2, 2)
    assert distance(tmp_path / "run", tmp_path / "whole") == 0


def test_a_lost_recording_changes_no_split_and_excuses_no_other_change(tiny, tmp_path):
    run = tmp_path / "run"
    options = job("ctc", tiny, tmp_path) | {"out": run, "skip_bad": True}
    eartune.train(**options, max_steps=3)
    held, lines = (run / "validation.jsonl").read_text(), options["data"].read_text().splitlines()
    next(path for path in sorted(tmp_path.glob("*.wav")) if path.name not in held).unlink()
    result = eartune.train(**options, max_steps=6)
    assert (result.resumed_from, result.skipped, (run / "validation.jsonl").read_text()) == (3, 1, held)
    options["data"].write_text("\n".join(lines[:-1]))
    with pytest.raises(eartune.OptionError, match="had 12 usable rows, and now has 10"):
        eartune.train(**options, max_steps=7)


def test_a_run_whose_disk_goes_stops_even_with_skip_bad(tiny, tmp_path, monkeypatch):
    before_step(monkeypatch, 1, lambda: [path.unlink() for path in tmp_path.glob("*.wav")])
    with pytest.raises(eartune.RunError, match="So many recordings have gone"):
        eartune.train(**job("ctc", tiny, tmp_path), out=tmp_path / "run", max_steps=20, skip_bad=True)


def test_a_run_whose_validation_recordings_have_all_gone_stops_and_saves(tiny, tmp_path, monkeypatch):
    options = job("ctc", tiny, tmp_path) | {"eval": job("ctc", tiny, tmp_path / "dev", rows=2)["data"]}
    before_step(monkeypatch, 1, lambda: [path.unlink() for path in tmp_path.glob("dev/*.wav")])
    with pytest.raises(
        eartune.RunError, match=r"none of the rows to score is left\.\nThe run is saved at step 1"
    ):
        eartune.train(**options, out=tmp_path / "run", max_steps=1, skip_bad=True)


def test_a_stream_that_stopped_at_a_bad_row_goes_on_with_skip_bad(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("eartune.data.stream.BUFFER_ROWS", 8)
    rows = [{"text": f"a cat {row}" * (row != 12), "label": "ab"[row % 2]} for row in range(24)]
    options = {"model": tiny(BUILDERS["classifier"]), "batch_size": 8, "max_steps": 3, "no_eval": True}
    with pytest.raises(eartune.RunError, match="--skip-bad"):
        eartune.train(iter(rows), tmp_path / "run", **options)
    result = eartune.train(iter(rows), tmp_path / "run", **options, skip_bad=True)
    assert (result.resumed_from, result.steps, result.skipped) == (1, 3, 1)


@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_project_that_is_moved_with_its_model_goes_on(tiny, tmp_path, monkeypatch, has_checksums):
    here, there = tmp_path / "here", tmp_path / "there"
    shutil.copytree(job("ctc", tiny, here)["model"], here / "base")
    monkeypatch.chdir(here)
    eartune.train("train.csv", "run", model="base", max_steps=1)
    here.rename(there)
    if has_checksums:
        with pytest.raises(eartune.OptionError, match="--model was"):
            other = shutil.copytree(tiny(BUILDERS["ctc"], norm="layer"), tmp_path / "base")
            eartune.train("train.csv", "run", model=other, max_steps=2)
        assert eartune.train(config="run", out="run", max_steps=2).resumed_from == 1
    else:
        record = json.loads(Path("run/run.json").read_text())
        del record["model_checksums"], record["folder"]
        Path("run/run.json").write_text(json.dumps(record))
        assert eartune.train("train.csv", "run", model="base", max_steps=2).resumed_from == 1


def test_checkpoints_are_also_written_by_time(options, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0.0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        before_step(patch, 2, lambda: 1 / 0)
        eartune.train(**options | {"save_every": None})
    ends_as_the_whole_run(options, 1)


def test_a_finished_run_is_left_alone_unless_more_is_asked(options):
    out = options["out"]
    eartune.train(**options)
    written = (out / "model" / "model.safetensors").stat().st_mtime_ns
    again = eartune.train(**options)
    assert again.steps == again.resumed_from == 9
    assert (out / "model" / "model.safetensors").stat().st_mtime_ns == written
    with pytest.raises(eartune.OptionError, match="has taken 9 steps"):
        eartune.train(**options | {"epochs": 2})
    longer = eartune.train(**options | {"epochs": 4})
    assert (longer.steps, longer.resumed_from, len(logged(out))) == (12, 9, 12)


def test_changed_settings_or_data_are_refused_by_name(options):
    eartune.train(**options)
    with pytest.raises(eartune.OptionError, match=r"--lr was 0\.001, and is now 0\.002"):
        eartune.train(**options | {"lr": 2e-3})
    options["data"].write_text(options["data"].read_text().replace("red hat", "red cat"))
    with pytest.raises(eartune.OptionError, match="training data differs in its text"):
        eartune.train(**options)


def test_a_folder_that_is_no_run_or_is_in_use_or_is_newer_is_refused(options, tmp_path):
    before = sorted(tmp_path.iterdir())
    with pytest.raises(eartune.OptionError, match="not an eartune run"):
        eartune.train(**options | {"out": tmp_path})
    assert sorted(tmp_path.iterdir()) == before
    options["out"] = out = tmp_path / "whole"
    with FileLock(out / ".lock"), pytest.raises(eartune.OptionError, match="Another process"):
        eartune.train(**options)
    (out / "run.json").write_text(
        json.dumps(json.loads((out / "run.json").read_text()) | {"format_version": 99})
    )
    with pytest.raises(eartune.OptionError, match="newer eartune"):
        eartune.train(**options)


def test_a_damaged_checkpoint_does_not_push_out_a_whole_one(options, monkeypatch):
    interrupt(options, monkeypatch)
    (options["out"] / "checkpoints" / "step-00000005" / "state.json").unlink()
    eartune.train(**options, max_steps=6)
    assert checkpoints.Checkpoints(options["out"] / "checkpoints").steps() == [6, 4]


def test_a_signal_at_the_last_step_is_obeyed(options, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(eartune.RunError, match="saved at step 9"):
        before_step(patch, 9, lambda: os.kill(os.getpid(), signal.SIGINT))
        eartune.train(**options)
    ends_as_the_whole_run(options, 9)


def test_a_stopped_run_gives_its_model_when_asked_for_no_more_steps(options, monkeypatch):
    interrupt(options, monkeypatch)
    result = eartune.train(**options, max_steps=5)
    assert result.steps == result.resumed_from == 5 and (result.model / "model.safetensors").is_file()


def test_adapters_and_earlier_best_weights_survive_a_stop_and_damage(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "eartune.jobs.train.fitting.Fitting._validate", lambda self, step: loop.Validation(step / 10, {}, "")
    )
    options = job("whisper", tiny, tmp_path) | {
        "max_steps": 6,
        "eval_every": 2,
        "save_every": 2,
        "lora": True,
    }
    assert eartune.train(**options, out=tmp_path / "whole").best_step == 2
    options["out"] = tmp_path / "run"
    interrupt(options, monkeypatch)
    (options["out"] / "checkpoints" / "step-00000005" / "best.safetensors").unlink()
    ends_as_the_whole_run(options, 4)
    last = [
        run / "checkpoints/step-00000006/weights.safetensors" for run in (tmp_path / "whole", options["out"])
    ]
    assert last[0].read_bytes() == last[1].read_bytes()


def test_a_run_that_took_no_step_gives_way_to_other_settings(tiny, tmp_path, monkeypatch):
    options = job("ctc", tiny, tmp_path) | {"max_steps": 2}
    with monkeypatch.context() as patch, pytest.raises(eartune.RunError, match="is free for it"):
        patch.setattr(memory, "available_bytes", lambda device: 1e3)
        eartune.train(**options, out=tmp_path / "run")
    options |= {"lora": True, "seed": 3}  # which holds out other rows, as many as before
    mended, fresh = (eartune.train(**options, out=tmp_path / name) for name in ("run", "fresh"))
    assert mended.before.cer == fresh.before.cer and distance(tmp_path / "run", tmp_path / "fresh") == 0


def test_another_precision_drops_the_frozen_cache_and_the_remembered_split(tiny, tmp_path, monkeypatch):
    options = job("whisper", tiny, tmp_path) | {"max_steps": 6, "freeze": "encoder", "no_eval": True}
    options["out"] = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(sizing, "plan_memory", lambda *arguments: memory.MemoryPlan(1.0, recompute=True))
        interrupt(options | {"precision": "bf16"}, monkeypatch)
    assert eartune.train(**options, precision="fp32").resumed_from == 5
    state = checkpoints.Checkpoints(options["out"] / "checkpoints").state(6)
    assert state.budget > 1 and not state.recompute


def test_a_frozen_cache_that_fills_the_disk_names_its_option(options, monkeypatch):
    def full(path, content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_bytes = Path.write_bytes
    monkeypatch.setattr(
        Path,
        "write_bytes",
        lambda path, content: (full if path.parent.name == "frozen" else write_bytes)(path, content),
    )
    with pytest.raises(eartune.RunError, match=r"(?s)No space left.*--cache-gb"):
        eartune.train(**options, freeze="encoder")
    assert eartune.train(**options, freeze="encoder", cache_gb=0).steps == 9
