"""Before the first update: the size of micro-batches, the forecast, and the refusal of what cannot fit."""

import itertools
import re
from dataclasses import replace

import pytest
import torch
from support.runs import BUILDERS, distance, job

import eartune
from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.families.ctc.network import CtcNetwork
from eartune.families.network import Network
from eartune.families.registry import load_family
from eartune.options import LoadOptions, TrainSettings
from eartune.training import memory, pace, remedies, sizing
from eartune.training.footprint import Footprint
from eartune.training.memory import USABLE_SHARE, Workload, plan_memory
from eartune.training.trainable import Trainable


def footprint_of(family, tiny, lora=False, freeze=False, half=False):
    loaded = load_family(tiny(BUILDERS[family]), LoadOptions(precision="bf16" if half else "fp32"))
    settings = TrainSettings(lora=lora, lora_rank=16 if lora else None, freeze="encoder" if freeze else None)
    return Footprint(Trainable(loaded, settings), 0, False, lora, freeze, half, shard=False, processes=1)


def workload(rows, seconds):
    return Workload([[Unit((Example(),), seconds)] * rows], seconds)


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(Network, "on_gpu", True)


@pytest.fixture
def costly(tiny, monkeypatch):
    """A model whose activations are 100 MB a second, nearly all in its encoder."""
    monkeypatch.setattr(
        CtcNetwork, "activation_bytes", lambda self, seconds: seconds * (1e7 if self.encoder_frozen else 1e8)
    )
    return footprint_of("ctc", tiny)


@pytest.mark.parametrize("family", BUILDERS)
def test_the_estimate_for_an_option_is_what_a_run_with_it_holds(family, tiny, as_on_a_gpu):
    plain = footprint_of(family, tiny)
    for option in ("lora", "freeze"):
        real = footprint_of(family, tiny, half=True, **{option: True})
        supposed = replace(plain, half=True, **{option: True})
        assert supposed.trained == real.trainable.count != plain.trained
        assert supposed.during_a_pass == real.during_a_pass
        real.trainable.halve_frozen()
        held = sum(weight.nbytes for weight in real.network.model.parameters())
        # Gradients and two moments, and at most a half-precision copy of what trains.
        assert 12 * real.trained <= supposed.during_a_pass - held <= 14 * real.trained


def test_replicas_add_buckets_and_shards_divide_all_but_what_is_gathered(tiny):
    alone = footprint_of("classifier", tiny)
    weights, blocks = 4 * alone.trained, alone.network.blocks()
    block = sum(weight.nbytes for weight in blocks[0].parameters())
    assert alone.during_a_pass == 4 * weights
    assert replace(alone, processes=4).during_a_pass == 5 * weights
    gathered = weights - (len(blocks) - 1) * block
    assert replace(alone, processes=4, shard=True).during_a_pass == weights + 2 * gathered


def test_a_cpu_plans_for_the_memory_that_it_has(costly):
    plans = [plan_memory(costly, workload(64, 1.0), room, None) for room in (1e11, 1e9, 1e8)]
    assert [(plan.budget, plan.recompute) for plan in plans] == [(48, False), (6, False), (3, True)]


def test_a_gpu_is_filled_to_its_share_and_a_plan_that_still_fits_is_kept(costly, as_on_a_gpu):
    work = workload(512, 2.0)
    for room in (6e9, 8e9, 12e9, 24e9, 40e9, 80e9):
        plan = plan_memory(costly, work, room, None)
        assert 0.85 * USABLE_SHARE < work.activations(costly, plan) / room <= USABLE_SHARE
        assert plan_memory(costly, work, 0.85 * room, plan) == plan
        assert plan_memory(costly, work, 0.5 * room, plan).budget < plan.budget
    assert plan_memory(costly, work, 2e11, None) == plan_memory(costly, work, 4e11, None)


def test_a_refusal_names_just_the_options_that_would_fit(tiny, as_on_a_gpu, monkeypatch):
    monkeypatch.setattr(remedies, "gigabytes", lambda size: f"{size:.0f} B")
    plain, work = footprint_of("classifier", tiny), workload(1, 4)

    def offered(footprint, room):
        message = remedies.refusal(footprint, work, room, has_begun=False)
        return {name: float(size) for name, size in re.findall(r"^  (.*): (\d+) B", message, re.M)}

    room = work.least_bytes(plain) - 1
    frozen = footprint_of("classifier", tiny, freeze=True)
    assert offered(plain, room)["--freeze encoder"] == round(work.least_bytes(frozen))
    assert "--lora" in offered(plain, room) and max(offered(plain, room).values()) <= room
    assert list(offered(plain, work.least_bytes(frozen))) == ["--freeze encoder"]
    # It is on already, and leaves nothing to adapt.
    assert not re.search("--freeze|--lora", remedies.refusal(frozen, work, 0, has_begun=False))
    assert "No option is enough" in remedies.refusal(plain, work, 0, has_begun=False)


def test_a_run_that_cannot_fit_is_refused_and_trains_with_the_option_named(tiny, tmp_path, monkeypatch):
    options = job("ctc", tiny, tmp_path) | {"max_steps": 1, "no_eval": True, "out": tmp_path / "run"}
    monkeypatch.setattr(
        CtcNetwork, "activation_bytes", lambda self, seconds: 1e7 if self.encoder_frozen else 1e10
    )
    monkeypatch.setattr(memory, "available_bytes", lambda device: 1e8)
    with pytest.raises(eartune.RunError, match=r"(?s)needs .* GB on cpu.*\n  --freeze encoder: ") as refused:
        eartune.train(**options)
    assert "--lora" not in str(refused.value)
    assert eartune.train(**options, freeze="encoder").steps == 1


def test_the_forecast_counts_what_remains(tiny, tmp_path, monkeypatch, caplog):
    options = job("classifier", tiny, tmp_path) | {"out": tmp_path / "run", "eval_every": 2}
    monkeypatch.setattr(pace.Trial, "pace", lambda *given: pace.Pace(600.0, 0.0, 0.0))
    monkeypatch.setattr(
        "eartune.jobs.train.fitting.ValidationCost", lambda *_: sizing.ValidationCost(1, 60.0)
    )
    with caplog.at_level("INFO", "eartune"):
        for steps in (3, 5):
            eartune.train(**options, eval=options["data"], max_steps=steps)
    assert re.findall(r"needs about .* GB on cpu, and .* GB is free for it\. (.*)", caplog.text) == [
        "3 updates and 2 validations should take about 32 minutes.",
        "2 updates and 2 validations should take about 22 minutes.",
    ]


@pytest.mark.parametrize("family", BUILDERS)
def test_timing_leaves_no_trace_in_the_run(family, tiny, tmp_path, monkeypatch):
    options = job(family, tiny, tmp_path, rows=4) | {"max_steps": 2, "no_eval": True}
    timing, ticks = pace.Trial.pace, itertools.count()

    def checked(self, updates, steps):
        before = torch.get_rng_state()
        found = timing(self, updates, 1000)
        assert found.learning > 0 and torch.get_rng_state().equal(before)
        assert all(weight.grad is None for weight in self.trainable.parameters.values())
        return found

    monkeypatch.setattr(pace.Trial, "_clock", lambda self: next(ticks))
    monkeypatch.setattr(pace.Trial, "pace", checked)
    eartune.train(**options, out=tmp_path / "timed")
    monkeypatch.setattr(pace.Trial, "pace", lambda *given: pace.Pace(1.0, 0.0, 0.0))
    eartune.train(**options, out=tmp_path / "untimed")
    assert next(ticks) and distance(tmp_path / "timed", tmp_path / "untimed") == 0
