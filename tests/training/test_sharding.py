"""`--shard`: what each process holds, and checkpoints that fit any number of processes."""

import json
import shutil

import pytest
from support.ctc import save_ctc
from support.planted import (
    always_recompute,
    first_weights_are_best,
    killed_after_its_best,
    print_what_is_held,
)
from support.processes import KEY_BIASES, figures, launch, run_both
from support.runs import command, distance, finished, job, start

import eartune
from eartune.training.checkpoints import Checkpoints


def checkpoint(run, step):
    return run / "checkpoints" / f"step-{step:08d}"


def last_weights(run):
    return {
        name: value.tolist() for name, value in Checkpoints(run / "checkpoints").tensors(6, "weights").items()
    }


def test_each_of_two_holds_half_and_gathers_one_block_at_a_time(tiny, tmp_path):
    options = job("classifier", tiny, tmp_path) | {"max_steps": 1, "no_eval": True, "out": tmp_path / "run"}
    run_both(command(**options, shard=True), tmp_path / "log", print_what_is_held)
    lines = (tmp_path / "log").read_text().splitlines()
    found = [json.loads(line.removeprefix("held ")) for line in lines if line.startswith("held ")]
    assert found == [pytest.approx([0.5, 0.5, 1.0], abs=0.02)] * 2


def test_a_killed_run_resumes_on_any_number_of_processes_with_or_without_shards(tiny, tmp_path):
    options = job("ctc", tiny, tmp_path) | {"max_steps": 6, "eval_every": 2, "save_every": 1, "blend": 0}
    options |= {"dropout": 0.0, "lr": 1e-4, "eval": options["data"]}
    whole, killed, log = tmp_path / "whole", tmp_path / "killed", tmp_path / "log"
    run_both(command(**options, shard=True, out=whole), log, first_weights_are_best)
    processes = launch(command(**options, shard=True, out=killed), log, killed_after_its_best)
    assert [finished(process) for process in processes] == [-9, -9]
    assert {path.suffix for path in checkpoint(killed, 3).rglob("*.*")} == {".json", ".safetensors"}

    def resumed(name, size, step=3, **more):
        out, log = tmp_path / name, tmp_path / f"{name}.log"
        shutil.copytree(killed, out)
        if step == 2:
            next(checkpoint(out, 3).glob("optimizer/shard-00002-*")).unlink()
        run_both(command(**options, **more, out=out), log, first_weights_are_best, size)
        assert f"Resuming from step {step}" in log.read_text()
        assert figures(out) == pytest.approx(figures(whole), rel=1e-4)
        assert distance(out, whole) == 0  # the best weights, of step 2
        assert sorted(out.glob("checkpoints/*")) == [checkpoint(out, 5), checkpoint(out, 6)]
        return out

    assert last_weights(resumed("same", 2, step=2, shard=True)) == last_weights(whole) != {}
    resumed("three", 3, shard=True)
    alone = resumed("alone", 1)
    versions = [json.loads((checkpoint(run, 6) / "checksums.json").read_text()) for run in (alone, whole)]
    assert [each["format_version"] for each in versions] == [1, 2]

    options["max_steps"] = 8
    run_both(command(**options, shard=True, out=alone), log, first_weights_are_best)
    run_both(command(**options, out=whole), log, first_weights_are_best)
    assert figures(alone) == pytest.approx(figures(whole), rel=1e-4) and len(figures(whole)) == 16


@pytest.mark.parametrize(
    ("family", "more"),
    [
        ("encoder-decoder", {"lora": True}),
        ("transducer", {"freeze": "encoder"}),
        ("classifier", {"freeze": "encoder"}),
    ],
    ids=str,
)
def test_adapters_and_frozen_parts_train_as_in_one_process(family, more, tiny, tmp_path):
    options = job(family, tiny, tmp_path, rows=8) | {"epochs": 2, "no_eval": True, "dropout": 0.0, "lr": 1e-4}
    options |= more | ({} if family == "classifier" else {"style": "learn"})
    assert finished(start(command(**options, out=tmp_path / "one"), tmp_path / "log")) == 0
    run_both(command(**options, shard=True, out=tmp_path / "two"), tmp_path / "log", always_recompute)
    assert figures(tmp_path / "two") == pytest.approx(figures(tmp_path / "one"), rel=1e-4)
    assert distance(tmp_path / "one", tmp_path / "two", but=KEY_BIASES) < 5e-5


def test_transformers_own_layers_are_still_dropped(tiny, tmp_path):
    options = job("ctc", tiny, tmp_path, rows=4) | {"max_steps": 1, "no_eval": True}
    options["model"] = tiny(save_ctc, architecture="wavlm", norm="layer", layerdrop=1.0)
    run_both(command(**options, out=tmp_path / "whole"), tmp_path / "log")
    run_both(command(**options, shard=True, out=tmp_path / "sharded"), tmp_path / "log")
    assert figures(tmp_path / "sharded") == pytest.approx(figures(tmp_path / "whole"), rel=1e-4)


def test_one_process_is_told_that_it_shards_nothing(tiny, tmp_path, caplog):
    with caplog.at_level("INFO", "eartune"):
        eartune.train(**job("classifier", tiny, tmp_path), out=tmp_path / "run", max_steps=1, shard=True)
    assert "--shard changes nothing for one process" in caplog.text
