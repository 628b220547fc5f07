"""Which runtime? One model in every format: its size, and its error and CPU time on `accented`'s test clips.

A format that has a library of its own runs in that, with the settings of its README. Clips go one at a time, on one
thread. Whatever is already in --out is kept, so a stopped run goes on.
"""

import argparse
import json
import time
from pathlib import Path

import torch

import eartune
from benchmarks.job import corpora_folder, subset, write_rows
from benchmarks.tables import markdown
from eartune.runtimes.manifest import read_manifest
from eartune.runtimes.registry import RUNTIMES

CASES = [name + int8 for name, runtime in RUNTIMES.items() for int8 in ("", "+int8")[: 1 + runtime.has_int8]]
VERIFIED_ROWS = 6


def as_deployed(folder: Path) -> eartune.Model:
    manifest = read_manifest(folder)
    runtime = RUNTIMES[manifest.format]
    if not runtime.client:
        return eartune.load(folder)
    client = runtime.part("client")
    chosen = json.loads((folder / client.SETTINGS_FILE).read_text())
    stock = next(model for settings, model in client.candidates(folder, manifest) if settings == chosen)
    return eartune.Model(stock, runtime.client)


def measure(source: str, case: str, test: Path, out: Path) -> dict[str, float]:
    if case == "source":
        model = eartune.load(source, device="cpu")
        size = sum(weight.nbytes for weight in model._predictor.model.parameters())
    else:
        folder = out / case
        if not folder.exists():
            rows = subset(corpora_folder() / "accented" / "train.csv", VERIFIED_ROWS)
            format, _, int8 = case.partition("+")
            # So few rows cannot judge the error, which is what is measured here.
            verify = {"verify": write_rows(out / "verify.csv", rows), "max_error_increase": 100}
            eartune.export(source, format=format, int8=bool(int8), out=folder, **verify)
        model, size = as_deployed(folder), sum(path.stat().st_size for path in folder.iterdir())
    model.transcribe(subset(test, 1)[0]["audio"])  # what happens once is not timed
    began = time.process_time()
    error = eartune.evaluate(model, test, batch_size=1).scores.error
    return {"bytes": size, "seconds": time.process_time() - began, "error": error}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.runtimes", description=__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--rows", type=int, default=140)
    parser.add_argument("--out", type=Path, default=Path("runs/runtimes"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    out = options.out / Path(options.model).name
    test = write_rows(out / "test.csv", subset(corpora_folder() / "accented" / "test.csv", options.rows))
    lines = []
    for case in ("source", *options.cases):
        record = out / f"{case}-{options.rows}.json"
        if not record.exists():
            record.write_text(json.dumps(measure(options.model, case, test, out)))
        found = json.loads(record.read_text())
        lines.append(
            [case, f"{found['bytes'] / 1e6:,.0f}", f"{found['seconds']:.0f}", f"{found['error']:.1%}"]
        )
    print(markdown(["format", "MB", "CPU seconds", "WER"], lines))


if __name__ == "__main__":
    main()
