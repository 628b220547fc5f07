"""Threads that share a process, and devices that differ from a CPU, which is made to stand in for them."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support.ctc import inputs, save_ctc
from support.runs import distance, job, logged

import eartune
from eartune.families.ctc import learner
from eartune.families.registry import load_family
from eartune.models.devices import is_out_of_memory
from eartune.options import DecodeOptions, LoadOptions
from eartune.training import processes


def test_runs_in_threads_end_as_a_run_alone_does(tiny, tmp_path):
    options = job("ctc", tiny, tmp_path) | {"max_steps": 3, "no_eval": True}
    eartune.train(**options, out=tmp_path / "alone")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: eartune.train(**options, out=tmp_path / name), "abc"))
    assert [distance(tmp_path / "alone", tmp_path / name) for name in "abc"] == [0, 0, 0]


def conformer(tiny, positions):
    return tiny(save_ctc, architecture="wav2vec2-conformer", position_embeddings_type=positions)


@pytest.mark.parametrize("positions", ["relative", "rotary"])
def test_a_conformer_trains_in_bf16_after_it_was_scored(tiny, tmp_path, positions):
    options = job("ctc", tiny, tmp_path, rows=4) | {"model": conformer(tiny, positions), "precision": "bf16"}
    result = eartune.train(**options, eval=options["data"], out=tmp_path / "run", max_steps=1, blend=0)
    assert result.before and logged(tmp_path / "run")[0]["gradient_norm"] > 0


def test_a_clip_leaves_no_rotary_table_for_another_threads_clip(tiny):
    family = load_family(conformer(tiny, "rotary"), LoadOptions())
    family.predict(inputs(), DecodeOptions())
    assert family.model.base_model.encoder.embed_positions.cached_sequence_length is None


def test_a_device_without_foreach_or_a_ctc_kernel_trains_alike(tiny, tmp_path, monkeypatch):
    options = job("ctc", tiny, tmp_path) | {"max_steps": 2, "no_eval": True}
    eartune.train(**options, out=tmp_path / "usual")
    monkeypatch.setattr(learner, "WITHOUT_CTC", ("cpu",))
    for check in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(sys.modules["torch.nn.utils.clip_grad"], check, lambda *given: False)
    eartune.train(**options, out=tmp_path / "limited")
    assert distance(tmp_path / "usual", tmp_path / "limited") < 1e-5


def test_torch_on_windows_running_out_of_memory_is_recognised():
    assert is_out_of_memory(
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.")
    )
    assert not is_out_of_memory(RuntimeError("not enough values"))


def test_several_processes_on_gpus_need_their_local_rank(monkeypatch):
    monkeypatch.setattr(processes, "choose_device", lambda name: torch.device("cuda", 0))
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    with pytest.raises(eartune.OptionError, match="LOCAL_RANK is not set"):
        processes.Processes.join(None)
