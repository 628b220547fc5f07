"""Does speed cost accuracy? Trainer's recipe with two seeds, and eartune with three, on the same clips.

Whatever is already in --out is kept, so the parts can be run one at a time, and a stopped run goes on.
"""

import argparse
import json
from pathlib import Path
from statistics import mean
from typing import Any

import eartune
from benchmarks import eartune_sides, trainer_recipes
from benchmarks.isolation import Isolation
from benchmarks.job import Job, chapter_row, corpora_folder, read_rows, subset, write_rows
from benchmarks.tables import markdown

CLIPS = 320
MARGIN = 0.005  # how much higher eartune's mean WER on the unseen clips may be
SEEDS = {"trainer-0": 0, "trainer-1": 1, "eartune-0": 0, "eartune-1": 1, "eartune-2": 2}
TESTS = {"unseen": "`accented`, test clips and unused training clips", "chapter": "`long/chapter`"}


def train(part: str, job: Job) -> dict[str, Any]:
    if part.startswith("trainer"):
        return trainer_recipes.train(job, trainer_recipes.whisper, save=True)
    return eartune_sides.train(job, language="en")


def word_error_rate(part: str, job: Job, table: Path) -> float:
    """Each side is decoded in the windows that it was trained in."""
    window = "full" if part.startswith("trainer") else "cached"
    return eartune.evaluate(job.out / "model", table, language="en", window=window, device=job.device).wer


def saved(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text()) if path.exists() else {}


def summarise(parts: dict[str, dict[str, Any]]) -> dict[str, dict[str, float]]:
    """Each side's mean on each test that all the seeds have finished."""
    return {
        test: {
            side: mean(figures[test] for part, figures in parts.items() if part.startswith(side))
            for side in ("trainer", "eartune")
        }
        for test in TESTS
        if all(test in figures for figures in parts.values())
    }


def is_close(means: dict[str, float]) -> bool:
    return means["eartune"] - means["trainer"] <= MARGIN


def report(parts: dict[str, dict[str, Any]], summary: dict[str, dict[str, float]]) -> str:
    header = ["WER", *parts, "Trainer, mean", "eartune, mean", f"within {100 * MARGIN:g} points"]
    lines = []
    for test, title in TESTS.items():
        means = summary.get(test, {})
        rates = [
            *(figures.get(test) for figures in parts.values()),
            means.get("trainer"),
            means.get("eartune"),
        ]
        verdict = "unfinished" if not means else "yes" if is_close(means) else "**no**"
        lines.append([title, *("" if rate is None else f"{rate:.2%}" for rate in rates), verdict])
    return markdown(header, lines)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(SEEDS)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--clips", type=int, default=CLIPS)
    parser.add_argument("--lr", type=float, default=Job.lr, help="for both sides")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--no-score", action="store_true", help="train only; a later run scores")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(SEEDS):
        parser.error(f"no part is named {', '.join(sorted(unknown))}")
    return options


def main() -> None:
    options = parse()
    corpora, out = corpora_folder(), options.out.resolve()
    settings = {name: getattr(options, name) for name in ("model", "clips", "lr", "device")}
    if (earlier := saved(out / "settings.json")) and earlier != settings:
        raise SystemExit(f"{out} holds parts that were made with {earlier}. Choose another --out.")
    rows = subset(corpora / "accented" / "train.csv", options.clips)
    table = write_rows(out / "train.csv", rows)
    # The test clips alone have 1,003 words, which cannot show half a point.
    clips = [row for name in ("test.csv", "train.csv") for row in read_rows(corpora / "accented" / name)]
    tests = {
        "unseen": write_rows(out / "unseen.csv", [row for row in clips if row not in rows]),
        "chapter": write_rows(out / "chapter.csv", [chapter_row(corpora)]),
    }
    (out / "settings.json").write_text(json.dumps(settings))

    isolation = Isolation(options.device)
    for part in options.parts or SEEDS:
        job = Job(options.model, table, out / part, options.device, lr=options.lr, seed=SEEDS[part])
        record = out / f"{part}.json"
        figures = saved(record) or {"training": isolation.run(train, part, job)}
        record.write_text(json.dumps(figures, indent=2))
        for test, scored in tests.items():
            if test not in figures and not options.no_score:
                figures[test] = isolation.run(word_error_rate, part, job, scored)
                record.write_text(json.dumps(figures, indent=2))

    parts = {part: saved(out / f"{part}.json") for part in SEEDS}
    summary = summarise(parts)
    results = {"format_version": 2, "settings": settings, "parts": parts, "summary": summary}
    (out / "results.json").write_text(json.dumps(results, indent=2))
    print(report(parts, summary))


if __name__ == "__main__":
    main()
