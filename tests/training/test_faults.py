"""Running out of memory, and losses that are not finite."""

import math

import pytest
import torch
from support.runs import BUILDERS, distance, job, logged, weights

import eartune
from eartune.training.objective import SupervisedObjective


def recomputes(model):
    return any(
        value is True and name.endswith("_checkpointing")
        for part in model.modules()
        for name, value in vars(part).items()
    )


def fail_when(monkeypatch, is_too_large):
    """Runs out of memory in the backward pass, when some gradients have been added already."""
    loss, failures = SupervisedObjective.loss, []

    def limited(self, items):
        result = loss(self, items)
        if is_too_large(self, items):
            failures.append(len(items))
            result.total.backward()
            raise torch.OutOfMemoryError("CUDA out of memory")
        return result

    monkeypatch.setattr(SupervisedObjective, "loss", limited)
    return failures


def figures(run):
    return [line[name] for line in logged(run) for name in ("loss", "gradient_norm")]


@pytest.mark.parametrize("family", BUILDERS)
def test_running_out_of_memory_leaves_the_update_unchanged(family, tiny, tmp_path, monkeypatch):
    options = job(family, tiny, tmp_path) | {"max_steps": 3, "no_eval": True, "dropout": 0.0}
    eartune.train(**options, out=tmp_path / "roomy")
    eartune.train(**options | {"batch_size": 2}, out=tmp_path / "smaller")
    failures = fail_when(
        monkeypatch, lambda objective, items: len(items) > 1 or not recomputes(objective.family.model)
    )
    eartune.train(**options, out=tmp_path / "tight")
    assert 2 <= len(failures) < 6  # the size that fits is remembered, or each step would fail twice
    assert figures(tmp_path / "tight") == pytest.approx(figures(tmp_path / "roomy"), rel=1e-3)
    assert figures(tmp_path / "smaller") != pytest.approx(figures(tmp_path / "roomy"), rel=1e-2)
    assert distance(tmp_path / "tight", tmp_path / "roomy") < distance(
        tmp_path / "smaller", tmp_path / "roomy"
    )


def test_a_clip_that_never_fits_is_named_with_the_options(tiny, tmp_path, monkeypatch):
    fail_when(monkeypatch, lambda step, items: any(item.unit.example.line == 4 for item in items))
    with pytest.raises(eartune.RunError, match=r"train\.csv:4 .* does not fit.*eartune segment.*--lora"):
        eartune.train(**job("ctc", tiny, tmp_path), out=tmp_path / "run", epochs=1, no_eval=True)


def poison(monkeypatch, line):
    loss = SupervisedObjective.loss

    def poisoned(self, items):
        result = loss(self, items)
        if any(item.unit.example.line == line for item in items):
            result.total = result.total * math.nan
        return result

    monkeypatch.setattr(SupervisedObjective, "loss", poisoned)


def test_a_non_finite_loss_skips_its_update_and_stops_the_run_if_it_recurs(
    tiny, tmp_path, monkeypatch, caplog
):
    options = job("ctc", tiny, tmp_path) | {"no_eval": True}
    poison(monkeypatch, 7)
    assert eartune.train(**options, out=tmp_path / "once", epochs=1).skipped_updates == 1
    assert caplog.text.count("train.csv:") == caplog.text.count("train.csv:7") == 1
    assert all(value.isfinite().all() for value in weights(tmp_path / "once").values())
    assert [line["loss"] for line in logged(tmp_path / "once") if line["skipped"]] == [None]
    with pytest.raises(eartune.RunError, match=r"stopped.*train\.csv:7"):
        eartune.train(**options, out=tmp_path / "again", epochs=5)
    assert not (tmp_path / "again" / "model").exists()


def test_running_out_of_memory_outside_a_step_is_explained(tiny, tmp_path, monkeypatch):
    def full(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("eartune.jobs.train.run.load_family", full)
    with pytest.raises(eartune.RunError, match=r"does not fit.*--lora"):
        eartune.train(**job("ctc", tiny, tmp_path), out=tmp_path / "run")
