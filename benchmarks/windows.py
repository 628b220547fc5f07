"""Does cached padding change what an untuned Whisper says? Each model's error with it, and in 30 s windows.

Whatever is already in --out is kept, so a stopped run goes on.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

import torch

import eartune
from benchmarks.job import RATE, corpora_folder, read_audio, read_rows, subset, write_rows
from benchmarks.tables import markdown
from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.families.learner import Item
from eartune.families.registry import load_family
from eartune.families.whisper.calibration import Reference, Speech
from eartune.families.whisper.family import WhisperFamily
from eartune.options import LoadOptions, TrainSettings
from eartune.training.trainable import Trainable

MODELS = ("openai/whisper-tiny", "openai/whisper-base", "openai/whisper-small")
DIVERGENCE_CLIPS = 7
WINDOWS = ("full", "cached")


def tables(out: Path) -> dict[str, Path]:
    """English is pooled. Every other language is scored apart, as its script is counted."""
    corpora = corpora_folder()
    english = [row for name in ("accented", "audiobooks") for row in read_rows(corpora / name / "test.csv")]
    groups = {"en": [row | {"language": "en"} for row in english]}
    for row in read_rows(corpora / "languages" / "test.csv"):
        groups.setdefault(row["language"], []).append(row)
    return {language: write_rows(out / f"{language}.csv", rows) for language, rows in groups.items()}


def errors(model: str, window: str, tests: dict[str, Path], out: Path, device: str) -> dict[str, float]:
    record = out / f"{Path(model).name}-{window}.json"
    found = json.loads(record.read_text()) if record.exists() else {}
    for language in [language for language in tests if language not in found]:
        found[language] = eartune.evaluate(model, tests[language], window=window, device=device).scores.error
        record.write_text(json.dumps(found, indent=2))
    return found


def divergence(model: str, device: str) -> list[str]:
    """The setting taken, the KL divergence a token on real clips, and the cosine between LoRA gradients."""
    family = load_family(model, LoadOptions(device, "fp32"))
    assert isinstance(family, WhisperFamily)
    network, learner, padding = family.network, family.learner, family.padding_cache.get()
    if padding is None:
        return [model, "none passes", "", ""]
    rows = subset(corpora_folder() / "accented" / "test.csv", DIVERGENCE_CLIPS)
    speech = [Speech(read_audio(row["audio"]), row["text"].capitalize()) for row in rows]
    with torch.no_grad():
        references = [Reference.of(network, family.prompts, each) for each in speech]
        total = sum(each.divergence(network, padding) for each in references)
    per_token = total / sum(len(each.log_probabilities) for each in references)

    clip, text = speech[len(speech) // 2]
    example = Example(text, seconds=len(clip) / RATE)
    settings = TrainSettings(language="en", window="cached", lora=True, lora_rank=16)
    learner.prepare([example], settings, 1)
    adapters = list(Trainable(family, settings).parameters.values())
    gradients = []
    for learner.window, learner.padding in (("cached", padding), ("full", None)):
        (unit,) = learner.set_windows([Unit((example,), len(clip) / RATE)])
        loss = learner.loss(learner.collate([Item(unit, clip)], family.device)).total
        gradients.append(torch.cat([part.flatten() for part in torch.autograd.grad(loss, adapters)]).double())
    setting = f"{len(padding.positions)}, {len(padding.live_positions)}"
    return [model, setting, f"{per_token:.4f}", f"{torch.cosine_similarity(*gradients, 0):.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.windows", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=MODELS)
    parser.add_argument("--windows", nargs="+", choices=WINDOWS, default=WINDOWS)
    parser.add_argument("--divergence", action="store_true", help="compare probabilities and gradients")
    parser.add_argument("--out", type=Path, default=Path("runs/windows"))
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    options = parser.parse_args()
    if options.divergence:
        lines = [divergence(model, options.device) for model in options.models]
        print(markdown(["model", "kept, live", "KL divergence a token", "cosine of LoRA gradients"], lines))
        return
    tests, lines = tables(options.out), []
    for model in options.models:
        for window in options.windows:
            found = errors(model, window, tests, options.out, options.device)
            lines.append([model, window, f"{found.pop('en'):.2%}", f"{mean(found.values()):.2%}"])
    print(markdown(["model", "window", "WER, `accented` and `audiobooks`", "mean error, `languages`"], lines))


if __name__ == "__main__":
    main()
