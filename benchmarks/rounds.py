"""Running the sides in turns, and saving each figure as it comes."""

import json
import math
import os
import platform
import shlex
import shutil
import sys
import time
import traceback
from argparse import Namespace
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

import eartune
from benchmarks.cases import CASES, Case, Side
from benchmarks.isolation import Isolation
from benchmarks.job import Job, read_rows
from benchmarks.materials import Materials, RandomMaterials, RealMaterials


def choose(names: list[str], random_weights: bool) -> list[Case]:
    # What random weights write has no natural length, so they cannot stand in for decoding.
    known = {case.name: case for case in CASES if case.trains or not random_weights}
    if unknown := [name for name in names if name not in known]:
        raise SystemExit(f"No case here is named {', '.join(unknown)}. Choose from: {', '.join(known)}.")
    return [known[name] for name in dict.fromkeys(names)] or [
        case for case in known.values() if not case.opt_in
    ]


def describe_machine(device: str) -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
    gpu = {"GPU": torch.cuda.get_device_name()} if device != "cpu" else {}
    versions = {module.__name__: module.__version__ for module in (eartune, torch, transformers)}
    return gpu | {"CPU": processor, "threads": torch.get_num_threads()} | versions


def new_record(case: Case) -> dict[str, Any]:
    return {
        "name": case.name,
        "title": case.title,
        "trains": case.trains,
        "peers": [vars(peer) | {"modes": list(peer.modes)} for peer in case.peers],
        "runs": {name: [] for name in case.sides},
    }


def job_of(case: Case, materials: Materials, options: Namespace, seed: int) -> Job:
    batches = case.batches if options.device == "cpu" else case.gpu_batches
    batch_size = options.batch_size or case.batch_size
    return Job(
        model=materials.model(case.model),
        decoder=case.decoder and materials.model(case.decoder),
        table=materials.table(case, math.ceil(batches * options.scale * batch_size)),
        out=materials.scratch / "side" / "run",
        device=options.device,
        batch_size=batch_size,
        epochs=case.epochs,
        frozen=case.frozen,
        peer_model=case.peer_model and materials.model(case.peer_model),
        lr=options.lr,
        seed=seed,
    )


def run_side(side: Side, job: Job, isolation: Isolation) -> dict[str, Any]:
    """With no run to resume and nothing in eartune's cache."""
    os.environ["EARTUNE_CACHE"] = str(job.out.parent / "cache")
    shutil.rmtree(job.out.parent, ignore_errors=True)  # making the materials may have filled the cache
    job.out.parent.mkdir()
    try:
        return isolation.run(side, job)
    finally:
        shutil.rmtree(job.out.parent)


def run_round(
    case: Case, record: dict[str, Any], materials: Materials, options: Namespace, turn: int
) -> None:
    job = job_of(case, materials, options, seed=turn)
    record |= {"model": Path(job.model).name, "rows": len(read_rows(job.table)), "batch_size": job.batch_size}
    # Who goes first alternates, so that a drift in the machine's speed favours neither.
    for name, side in list(case.sides.items())[:: -1 if turn % 2 else 1]:
        figures = run_side(side, job, materials.isolation)
        record["runs"][name].append(figures)
        print(
            f"round {turn + 1}, {case.name}, {name}: {figures['seconds']:.1f} s", file=sys.stderr, flush=True
        )


def run(options: Namespace) -> dict[str, Any]:
    cases = choose(options.cases, options.random_weights)
    for job_name in ("train", "evaluate"):
        import_module(f"eartune.jobs.{job_name}")  # once here, instead of in every child
    isolation = Isolation(options.device)
    results = {
        "format_version": 1,
        "command": shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]),
        "machine": isolation.run(describe_machine, options.device),
        "cases": [new_record(case) for case in cases],
    }
    out = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    saved = out / time.strftime("results-%Y%m%d-%H%M%S.json")
    print(f"Saving results as they come in {saved}", file=sys.stderr)

    with TemporaryDirectory() as scratch:
        if options.random_weights:
            materials: Materials = RandomMaterials(Path(scratch), isolation, options.tiny)
        else:
            materials = RealMaterials(Path(scratch), isolation)
        for turn in range(options.rounds or (3 if options.device == "cpu" else 1)):
            for case, record in zip(cases, results["cases"], strict=True):
                if "error" in record:
                    continue
                try:
                    run_round(case, record, materials, options, turn)
                except Exception as error:  # the other cases are still worth their minutes
                    traceback.print_exc()
                    record["error"] = f"{type(error).__name__}: {error}"
                finally:
                    saved.write_text(json.dumps(results, indent=2), encoding="utf-8")
    return results
