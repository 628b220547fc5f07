"""Mixed precision and real out-of-memory errors."""

import json

import pytest
import torch
from support.runs import BUILDERS, job, logged, weights
from support.speech import babble

import eartune
from eartune.training import memory, sizing, step

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device, and `-m gpu`"),
]


def losses(run):
    return [line["loss"] for line in logged(run)]


@pytest.mark.parametrize("more", [{}, {"freeze": "encoder"}, {"lora": True}], ids=str)
@pytest.mark.parametrize("family", BUILDERS)
def test_every_precision_follows_the_cpu(family, more, tiny, tmp_path):
    options = job(family, tiny, tmp_path) | {"epochs": 2, "dropout": 0.0, **more}
    eartune.train(**options, out=tmp_path / "cpu", device="cpu")
    for precision in ("fp32", "bf16", "fp16"):
        result = eartune.train(**options, out=tmp_path / precision, device="cuda", precision=precision)
        assert result.skipped_updates == 0
        assert losses(tmp_path / precision) == pytest.approx(losses(tmp_path / "cpu"), rel=0.05)
        assert {value.dtype for value in weights(tmp_path / precision).values()} == {torch.float32}


def test_an_fp16_overflow_redoes_the_update_at_a_lower_scale(tiny, tmp_path, monkeypatch):
    options = job("whisper", tiny, tmp_path) | {"max_steps": 3, "no_eval": True}
    eartune.train(**options, out=tmp_path / "plain", precision="fp32")
    monkeypatch.setattr(step, "FIRST_LOSS_SCALE", 2.0**30)
    assert eartune.train(**options, out=tmp_path / "run", precision="fp16").skipped_updates == 0
    assert losses(tmp_path / "run") == pytest.approx(losses(tmp_path / "plain"), rel=0.02)
    assert (
        json.loads((tmp_path / "run/checkpoints/step-00000003/state.json").read_text())["loss_scale"] < 2**20
    )


def test_a_full_gpu_splits_the_batch_and_changes_nothing(tiny, tmp_path, monkeypatch, caplog):
    rows = [(babble(1.0, row), 16_000, "the dog ran") for row in range(128)]
    options = {"model": tiny(BUILDERS["whisper"]), "language": "en", "window": "full", "batch_size": 128}
    options |= {"max_steps": 3, "no_eval": True, "precision": "fp32", "lr": 1e-3}
    monkeypatch.setattr(sizing, "plan_memory", lambda *arguments: memory.MemoryPlan(1e6))
    torch.cuda.reset_peak_memory_stats()
    eartune.train(rows, tmp_path / "roomy", **options)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(
        torch.cuda.max_memory_allocated() / 3 / torch.cuda.mem_get_info()[1]
    )
    try:
        with caplog.at_level("INFO", "eartune"):
            eartune.train(rows, tmp_path / "tight", **options)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Out of memory" in caplog.text
    assert losses(tmp_path / "tight") == pytest.approx(losses(tmp_path / "roomy"), rel=1e-3)


@pytest.mark.parametrize("family", ["whisper", "ctc", "encoder-decoder"])
def test_a_gpu_transcribes_as_a_cpu_does_and_its_run_exports_for_one(family, tiny, tmp_path):
    options = job(family, tiny, tmp_path, rows=4) | {"lr": 1e-2, "no_augment": True}
    eartune.train(**options, out=tmp_path / "run", epochs=80, no_eval=True)
    on_gpu, on_cpu = (
        eartune.load(tmp_path / "run", device=device, precision="fp32").transcribe(
            tmp_path / "clip-0-1.wav", **words
        )
        for device, words in (("cuda", {"words": family != "encoder-decoder"}), ("cpu", {}))
    )
    assert on_gpu.text == on_cpu.text != ""
    eartune.export(
        eartune.load(tmp_path / "run"), format="torchscript", out=tmp_path / "out", verify=options["data"]
    )
    scripted = torch.jit.load(tmp_path / "out" / "model.pt")
    assert {parameter.device.type for parameter in scripted.parameters()} <= {"cpu"}
