"""Several processes, each with a whole model or with a shard of it."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support.planted import (
    always_recompute,
    average_within_each_process,
    never_loop,
    second_runs_out_of_memory,
    signal_during_a_step,
)
from support.processes import KEY_BIASES, LOOPBACK, figures, free_port, launch, run_both
from support.runs import BUILDERS, command, distance, finished, job, logged, start
from support.speech import write_manifest

import eartune
from eartune.errors import RunError
from eartune.training.processes import connected

MODES = {"replicated": {}, "sharded": {"shard": True}}
in_each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


@pytest.mark.parametrize("family", BUILDERS)
def test_two_processes_give_the_weights_of_one(family, tiny, tmp_path, capfd):
    options = job(family, tiny, tmp_path, rows=9) | {"batch_size": 3, "epochs": 1, "dropout": 0.0, "lr": 1e-4}
    options["eval"] = options["data"]
    if family != "classifier":  # restyling and blending have the next test
        options |= {"eval": write_manifest(tmp_path, 3, "dev.csv", seed=1), "style": "learn", "blend": 0}
    alone = eartune.train(**options, out=tmp_path / "one", device="cpu")
    for name, mode in MODES.items():
        out, log = tmp_path / name, tmp_path / f"{name}.log"
        run_both(command(**options, **mode, out=out, json=True), log)
        assert figures(out) == pytest.approx(figures(tmp_path / "one"), rel=1e-4)
        assert distance(tmp_path / "one", out, but=KEY_BIASES) < 5e-5
        assert log.read_text().count('"train_seconds"') == 1 and "UserWarning" not in log.read_text()
        assert "[rank" not in capfd.readouterr().err  # as torch's own complaints begin
        shared = eartune.train(**options, out=out, device="cpu")  # finished, so it only reports
        assert (shared.after.rows, shared.after.metrics()) == (alone.after.rows, alone.after.metrics())

    if family == "ctc":
        run_both(command(**options, out=tmp_path / "wrong"), tmp_path / "log", average_within_each_process)
        assert figures(tmp_path / "wrong") != pytest.approx(figures(tmp_path / "one"), rel=1e-2)
        assert distance(tmp_path / "one", tmp_path / "wrong", but=KEY_BIASES) > 1e-4


def test_two_processes_restyle_replay_and_blend_as_one_does(tiny, tmp_path):
    options = job("whisper", tiny, tmp_path, rows=9) | {
        "batch_size": 3,
        "epochs": 1,
        "dropout": 0.0,
        "lr": 1e-4,
    }
    options |= {"style": "keep", "keep": write_manifest(tmp_path, 5, "keep.csv", seed=2)}
    options["eval"] = write_manifest(tmp_path, 3, "dev.csv", seed=1)
    assert finished(start(command(**options, out=tmp_path / "one"), tmp_path / "log", never_loop)) == 0
    one = eartune.train(**options, out=tmp_path / "one")
    for name, mode in MODES.items():
        out = tmp_path / name
        run_both(command(**options, **mode, out=out), tmp_path / "log", never_loop)
        assert figures(out) == pytest.approx(figures(tmp_path / "one"), rel=1e-4)
        assert logged(out)[-1]["replay_divergence"] > 0
        two = eartune.train(**options, out=out)
        assert (two.blend, two.kept) == (one.blend, one.kept)
        assert distance(tmp_path / "one", out) < 5e-5


@in_each_mode
def test_an_idle_process_and_layer_drop_with_checkpointing_do_not_hang(mode, tiny, tmp_path):
    options = job("ctc", tiny, tmp_path, rows=5) | {"batch_size": 2, "epochs": 3, "no_eval": True}
    options["model"] = tiny(BUILDERS["ctc"], layerdrop=0.6)
    run_both(command(**options, **mode, out=tmp_path / "run"), tmp_path / "log", always_recompute)
    assert len(logged(tmp_path / "run")) == 9 and 1 in [line["rows"] for line in logged(tmp_path / "run")]


@in_each_mode
@pytest.mark.parametrize("family", ["whisper", "classifier"])
def test_one_process_that_runs_out_of_memory_anywhere_leaves_the_update_unchanged(
    family, mode, tiny, tmp_path
):
    options = job(family, tiny, tmp_path, rows=16) | {"batch_size": 16, "max_steps": 2, "no_eval": True}
    options |= {"dropout": 0.0, "lr": 1e-4} | ({"style": "learn"} if family == "whisper" else {})
    eartune.train(**options, out=tmp_path / "one")
    run_both(command(**options, **mode, out=tmp_path / "two"), tmp_path / "log", second_runs_out_of_memory)
    assert (tmp_path / "log").read_text().count("Out of memory on") == 3
    assert figures(tmp_path / "two") == pytest.approx(figures(tmp_path / "one"), rel=1e-4)
    assert distance(tmp_path / "one", tmp_path / "two", but=KEY_BIASES) < 5e-5


@pytest.mark.parametrize(
    ("sent", "code", "message", "mode"),
    [
        (signal.SIGKILL, 1, "Another process of this run ended", {}),
        (signal.SIGKILL, 1, "Another process of this run ended", {"shard": True}),
        (signal.SIGSTOP, 1, "did not answer", {}),
        (signal.SIGTERM, 143, "Stopped and saved", {}),
    ],
)
def test_when_one_process_is_lost_the_other_ends_and_one_alone_resumes(
    tiny, tmp_path, sent, code, message, mode
):
    out, log = tmp_path / "run", tmp_path / "log"
    options = job("classifier", tiny, tmp_path) | {"no_eval": True, "save_every": 2, "out": out}
    first, second = launch(command(**options, **mode, max_steps=100_000), log, EARTUNE_TIMEOUT="10")
    while len(logged(out)) < 3 and first.is_alive():
        time.sleep(0.01)
    os.kill(second.pid, sent)
    try:
        assert finished(first) == code
    finally:
        second.kill()
    assert message in log.read_text() and "Traceback" not in log.read_text()
    assert eartune.train(**options, max_steps=len(logged(out)) + 2).resumed_from >= 2


@pytest.mark.parametrize(
    ("message", "raised"),
    [("Application timeout caused pair closure", RunError), ("shapes cannot be multiplied", RuntimeError)],
)
def test_an_exchange_that_ends_with_anothers_timeout_is_a_lost_process(message, raised):
    with pytest.raises(raised, match=message) as caught, connected():
        raise RuntimeError(message)
    assert caught.type is raised


def test_torchrun_as_two_nodes(tiny, tmp_path):
    options = job("classifier", tiny, tmp_path) | {"epochs": 1, "dropout": 0.0, "device": "cpu"}
    eartune.train(**options, out=tmp_path / "one")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    nodes = [
        subprocess.Popen(
            [*launcher, f"--node-rank={node}", "-m", "eartune", *command(**options, out=tmp_path / "two")],
            env=os.environ | {"GLOO_SOCKET_IFNAME": LOOPBACK},
        )
        for node in (0, 1)
    ]
    try:
        assert [node.wait(300) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    assert figures(tmp_path / "two") == pytest.approx(figures(tmp_path / "one"), rel=1e-4)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"data": "dev.csv"}, "Process 1 read other rows than process 0"),
        ({"data": "gone.csv"}, "gone.csv: no such file"),
        ({"lr": 0.5, "shard": True}, "differ in --lr, --shard"),
    ],
)
def test_processes_that_start_from_different_things_all_stop_with_the_cause(tiny, tmp_path, second, message):
    options = job("ctc", tiny, tmp_path) | {"no_eval": True, "out": tmp_path / "run"}
    write_manifest(tmp_path, 12, "dev.csv", seed=1)
    other = options | second | {"data": tmp_path / second.get("data", "train.csv")}
    processes = launch(command(**options), tmp_path / "log", second=command(**other))
    assert [finished(process) for process in processes] == [2, 2]
    assert (tmp_path / "log").read_text().count(message) == 2 and not options["out"].exists()


def test_a_signal_is_obeyed_before_a_validation_that_cannot_be_left(tiny, tmp_path):
    out = tmp_path / "run"
    options = job("classifier", tiny, tmp_path) | {"max_steps": 3, "eval_every": 1, "out": out}
    processes = launch(command(**options), tmp_path / "log", signal_during_a_step)
    assert [finished(process) for process in processes] == [143, 143]
    assert len(logged(out)) == 1 and not logged(out, "validation")
    assert eartune.train(**options).resumed_from == 1 and len(logged(out, "validation")) == 3
