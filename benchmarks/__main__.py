"""Time eartune beside its peers, and print the tables."""

import argparse
import json
import os
from pathlib import Path

from benchmarks.tables import report


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        metavar="CASE",
        help="those to run (default: all but those of large models); see benchmarks/README.md",
    )
    add("--rounds", type=count, help="times that each side runs (default: 3 on a CPU, 1 on a GPU)")
    add("--scale", type=positive, default=1.0, help="multiplies the number of rows in each case")
    add("--batch-size", type=count, help="rows in an update (default: 8 clips or 16 texts)")
    add("--lr", type=positive, default=5e-5, help="for both sides")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--random-weights", action="store_true", help="made-up models of real size and made-up data")
    add("--tiny", action="store_true", help="as --random-weights, with tiny models: only tests the benchmark")
    add("--out", type=Path, default=Path("runs/bench"), help="for results")
    add("--show", type=Path, metavar="JSON", help="print the tables of saved results, and run nothing")
    options = parser.parse_args()
    options.random_weights |= options.tiny

    if options.show:
        results = json.loads(options.show.read_text(encoding="utf-8"))
    else:
        # Libraries ask for CUDA as they are imported. Asked this way, it still works in a forked child.
        os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")  # Trainer would spread over every GPU
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        from benchmarks.rounds import run

        results = run(options)
    print(report(results))
    raise SystemExit(any("error" in case for case in results["cases"]))


if __name__ == "__main__":
    main()
