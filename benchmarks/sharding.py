"""What does each process hold? A few updates on `accented` clips: alone, replicated and sharded."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import eartune
from benchmarks.job import corpora_folder, read_rows
from benchmarks.meters import resident_peak
from benchmarks.tables import markdown
from eartune.training.exchange import held

RECIPE = {"language": "en", "max_steps": 3, "batch_size": 4, "style": "learn", "no_eval": True}


def train(model: str, out: Path, shard: bool) -> None:
    def record(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        tensors = [each for weights, state in optimizer.state.items() for each in (weights, *state.values())]
        state = sum(held(each).untyped_storage().nbytes() for each in tensors)
        peak = (
            torch.cuda.max_memory_allocated() if tensors[0].is_cuda else resident_peak(resource.RUSAGE_SELF)
        )
        (out / f"held-{os.environ['RANK']}.json").write_text(json.dumps([state, peak]))

    register_optimizer_step_post_hook(record)
    eartune.train(
        read_rows(corpora_folder() / "accented" / "train.csv")[:12], out, model=model, shard=shard, **RECIPE
    )


def measure(model: str, processes: int, shard: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        worker = ["-m", "benchmarks.sharding", "--model", model, "--worker", folder, *["--shard"] * shard]
        subprocess.run([*launcher, f"--nproc-per-node={processes}", *worker], check=True, stdout=sys.stderr)
        each = [json.loads(path.read_text()) for path in Path(folder).glob("held-*.json")]
        last = json.loads((Path(folder) / "metrics.jsonl").read_text().splitlines()[-1])
    sizes = [f"{max(column) / 1e9:.2f}" for column in zip(*each, strict=True)]
    return [f"{processes}{', `--shard`' * shard}", *sizes, f"{last['loss']:.5f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sharding", description=__doc__)
    parser.add_argument("--model", default="openai/whisper-small")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--shard", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        train(options.model, options.worker, options.shard)
        return
    cases = [(1, False), (options.processes, False), (options.processes, True)]
    header = ["processes", "weights and optimiser state, GB each", "peak GB each", "last loss"]
    print(markdown(header, [measure(options.model, *case) for case in cases]))


if __name__ == "__main__":
    main()
