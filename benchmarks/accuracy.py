"""What does training gain, and what does it cost elsewhere? Each recipe with several seeds, on the same clips.

Whatever is already in --out is kept, so the parts can be run one at a time, and a stopped run goes on.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import eartune
from benchmarks import eartune_sides, trainer_recipes
from benchmarks.isolation import Isolation
from benchmarks.job import Job, chapter_row, corpora_folder, read_audio, read_rows, subset, write_rows
from benchmarks.tables import markdown

CLIPS = 320
Figures = dict[str, Any]


class Recipe(NamedTuple):
    title: str
    seeds: int
    train: Callable[[Job], Figures] | None
    window: str = "cached"  # that it is scored in: the one that it was trained in


def with_trainer(job: Job) -> Figures:
    return trainer_recipes.train(job, trainer_recipes.whisper, save=True)


def as_trainer(job: Job) -> Figures:
    return eartune_sides.train(job, language="en", style="learn")


def by_default(job: Job, keep: list[Path] | None = None) -> Figures:
    result = eartune.train(
        job.table, job.out, model=job.model, language="en", seed=job.seed, device=job.device, keep=keep
    )
    figures = result.to_json()
    return {
        name: figures[name] for name in ("steps", "best_step", "train_seconds", "blend", "kept", "findings")
    }


def keeping(job: Job) -> Figures:
    return by_default(job, [corpora_folder() / name / "train.csv" for name in ("audiobooks", "languages")])


RECIPES = {
    "untuned": Recipe("untuned", 1, None),
    "trainer": Recipe("Trainer", 2, with_trainer, "full"),
    "eartune": Recipe("eartune, with Trainer's labels, rate and updates", 3, as_trainer),
    "default": Recipe("eartune, default settings", 3, by_default),
    "keep": Recipe("eartune, with `--keep`", 3, keeping),
}
PARTS = {f"{name}-{seed}": (recipe, seed) for name, recipe in RECIPES.items() for seed in range(recipe.seeds)}
COLUMNS = {
    "unseen": "`accented`",
    "chapter": "`long/chapter`",
    "languages": "`languages`",
    "punctuation": "marks in 100 words",
    "capitals": "capitals in 100 words",
    "faster_whisper": "`long/chapter` in faster-whisper",
}


def on_unseen(model: eartune.Model, window: str, out: Path) -> Figures:
    return {"unseen": eartune.evaluate(model, out / "unseen.csv", language="en", window=window).wer}


def on_chapter(model: eartune.Model, window: str, out: Path) -> Figures:
    scores = eartune.evaluate(model, out / "chapter.csv", language="en", window=window)
    return {"chapter": scores.wer, **vars(scores.style)}


def on_languages(model: eartune.Model, window: str, out: Path) -> Figures:
    scores = eartune.evaluate(model, corpora_folder() / "languages" / "test.csv", window=window)
    errors = {each.language: each.error for each in scores.languages}
    return {"languages": mean(errors.values()), "by_language": errors}


def in_faster_whisper(model: eartune.Model, window: str, out: Path) -> Figures:
    """As docs/export.md shows it."""
    from faster_whisper import WhisperModel

    folder, row = out / "export", chapter_row(corpora_folder())
    eartune.export(model, format="ctranslate2", out=folder, verify=out / "verify.csv", language="en")
    settings = json.loads((folder / "faster_whisper.json").read_text(encoding="utf-8"))
    stock = WhisperModel(str(folder), device="cpu", compute_type="int8")
    segments, _ = stock.transcribe(read_audio(row["audio"]), **settings)
    scored = {"text": row["text"], "hypothesis": "".join(segment.text for segment in segments)}
    return {
        "faster_whisper": eartune.score([scored]).wer,
        "without_timestamps": settings["without_timestamps"],
    }


TESTS = {
    "unseen": on_unseen,
    "chapter": on_chapter,
    "languages": on_languages,
    "faster_whisper": in_faster_whisper,
}


def score(test: str, recipe: Recipe, job: Job) -> Figures:
    model = eartune.load(job.out / "model" if recipe.train else job.model, device=job.device)
    return TESTS[test](model, recipe.window, job.out.parent)


def saved(path: Path) -> Figures:
    return json.loads(path.read_text()) if path.exists() else {}


def summarise(parts: dict[str, Figures]) -> dict[str, dict[str, list[float]]]:
    """Each recipe's figures, from the seeds that have them."""
    return {
        name: {
            column: [
                parts[part][column] for part in PARTS if PARTS[part][0] is recipe and column in parts[part]
            ]
            for column in COLUMNS
        }
        for name, recipe in RECIPES.items()
    }


def report(summary: dict[str, dict[str, list[float]]]) -> str:
    def cell(values: list[float]) -> str:
        seeds = ", ".join(f"{100 * value:.1f}" for value in values)
        return f"{100 * mean(values):.1f} ({seeds})" if values[1:] else seeds

    lines = [[RECIPES[name].title, *map(cell, figures.values())] for name, figures in summary.items()]
    return markdown(["mean (each seed)", *COLUMNS.values()], lines)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--clips", type=int, default=CLIPS)
    parser.add_argument("--lr", type=float, default=Job.lr, help="for the trainer and eartune parts")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument(
        "--tests", nargs="*", choices=TESTS, default=TESTS, help="a later run scores the others"
    )
    parser.add_argument("--no-score", dest="tests", action="store_const", const=(), help="train only")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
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
    write_rows(out / "unseen.csv", [row for row in clips if row not in rows])
    write_rows(out / "chapter.csv", [chapter_row(corpora)])
    write_rows(out / "verify.csv", subset(table, 16))
    (out / "settings.json").write_text(json.dumps(settings))

    isolation = Isolation(options.device)
    for part in options.parts or PARTS:
        recipe, seed = PARTS[part]
        job = Job(options.model, table, out / part, options.device, lr=options.lr, seed=seed)
        record = out / f"{part}.json"
        figures = saved(record) or {"training": recipe.train and isolation.run(recipe.train, job)}
        record.write_text(json.dumps(figures, indent=2))
        for test in options.tests:
            if test not in figures:
                figures |= isolation.run(score, test, recipe, job)
                record.write_text(json.dumps(figures, indent=2))

    parts = {part: saved(out / f"{part}.json") for part in PARTS}
    summary = summarise(parts)
    results = {"format_version": 3, "settings": settings, "parts": parts, "summary": summary}
    (out / "results.json").write_text(json.dumps(results, indent=2))
    print(report(summary))


if __name__ == "__main__":
    main()
