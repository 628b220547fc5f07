"""eartune's side of each comparison, through its public functions and with its default settings."""

import json
from pathlib import Path
from typing import Any

import eartune
from benchmarks.decoding_peers import warm_up_audio
from benchmarks.flops import training_flops
from benchmarks.job import RATE, Job, read_rows
from benchmarks.meters import UpdateMeter, clock, matmul_rate, peak_bytes, wake
from eartune.models.devices import keep_few_kernels


def train(job: Job, language: str | None = None, style: str | None = None) -> dict[str, Any]:
    keep_few_kernels()  # `train` does this first, and it would come too late after waking torch
    wake(job)
    meter = UpdateMeter(job)
    result = eartune.train(
        job.table,
        out=job.out,
        model=job.model,
        decoder=job.decoder,
        freeze="encoder" if job.frozen else "none",
        language=language,
        style=style,
        no_eval=True,
        epochs=job.epochs,
        batch_size=job.batch_size,
        lr=job.lr,
        seed=job.seed,
        device=job.device,
        precision=job.precision,
    )
    lines = map(json.loads, (job.out / "metrics.jsonl").read_text(encoding="utf-8").splitlines())
    updates = [line for line in lines if line["event"] == "update"]
    return meter.figures() | {
        "seconds": result.train_seconds,
        "updates": result.steps,
        "padding": padding_share(updates),
        "wait_share": sum(update["wait_seconds"] for update in updates) / result.train_seconds,
        "flops": training_flops(job, str(result.model)),
        "matmul_rate": matmul_rate(job),
    }


def padding_share(updates: list[dict[str, Any]]) -> float:
    real = [update["audio_seconds"] or 1 for update in updates]
    padded = [size / (1 - update["padding"]) for size, update in zip(real, updates, strict=True)]
    return 1 - sum(real) / sum(padded)


def decode(job: Job) -> dict[str, Any]:
    model = eartune.load(job.model, device=job.device, precision=job.precision)
    start = clock(job)
    model.transcribe(warm_up_audio(read_rows(job.table)), sampling_rate=RATE, language="en")
    first_call = {"first_call_seconds": clock(job) - start}  # which makes the cached padding
    result = eartune.evaluate(model, job.table, language="en")
    return first_call | {"seconds": result.decode_seconds, "peak_bytes": peak_bytes(job), "wer": result.wer}


def export_int8(model: str, format: str, out: Path, verify: Path) -> None:
    # One word is points of WER on so few clips, and the cases themselves show both sides' WER.
    eartune.export(
        model, format=format, out=out, int8=True, verify=verify, language="en", max_error_increase=20
    )
