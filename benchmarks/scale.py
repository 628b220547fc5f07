"""CPU time and peak memory of reading and planning a large manifest: python -m benchmarks.scale

The rows state their durations. Each size runs in a process of its own, so that its peak is its own.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (100_000, 300_000, 1_000_000)
BATCH_SECONDS = 120
WORDS = [
    "the",
    "quick",
    "brown",
    "fox",
    "jumps",
    "over",
    "a",
    "lazy",
    "dog",
    "while",
    "seven",
    "birds",
    "sing",
]


def write_manifest(path: Path, rows: int) -> None:
    """Sentences of about 90 characters by 2,000 speakers. No audio is written: none is opened."""
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        if path.suffix == ".csv":
            file.write("audio,duration,text,speaker\n")
        for row in range(rows):
            audio, seconds = f"clips/{row // 1000:04d}/{row:08d}.wav", round(rng.uniform(1, 15), 2)
            text, speaker = " ".join(rng.choices(WORDS, k=18)), f"speaker-{row % 2000}"
            if path.suffix == ".csv":
                file.write(f"{audio},{seconds},{text},{speaker}\n")
            else:
                cells = {"audio_filepath": audio, "duration": seconds, "text": text, "speaker": speaker}
                file.write(json.dumps(cells) + "\n")


def measure(path: Path) -> dict[str, float]:
    import numpy as np

    from eartune.data.plan import Unit, plan_updates
    from eartune.data.read import read
    from eartune.options import DataOptions

    began = time.process_time()
    examples = read(path, DataOptions()).examples
    was_read = time.process_time()
    units = [Unit((example,), example.seconds) for example in examples]
    updates = round(sum(unit.length for unit in units) / BATCH_SECONDS)
    plan = plan_updates(units, updates, np.random.default_rng(0), by_seconds=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    timings = {"read": was_read - began, "plan": time.process_time() - was_read}
    return {"rows": sum(map(len, plan)), **timings, "peak": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    parser.add_argument("--format", choices=("csv", "jsonl"), default="jsonl")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.measure)))
        return
    print("| rows | reading, CPU s | planning, CPU s | µs a row | peak memory, MB |\n|---|---|---|---|---|")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_manifest(path := Path(folder, f"train.{options.format}"), rows)
            command = [sys.executable, "-m", "benchmarks.scale", "--measure", str(path)]
            found = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
        each = (found["read"] + found["plan"]) / found["rows"] * 1e6
        cells = f"{found['read']:.1f} | {found['plan']:.1f} | {each:.0f} | {found['peak'] / 1e6:.0f}"
        print(f"| {found['rows']:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
