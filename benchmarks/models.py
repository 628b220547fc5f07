"""Which model? Each untuned one's errors, speed and memory, on the same test clips.

Whatever is already in --out is kept, so the models can be run one at a time.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import eartune
from benchmarks.decoding_peers import warm_up_audio
from benchmarks.isolation import Isolation
from benchmarks.job import RATE, Job, corpora_folder, read_rows, seconds_of, write_rows
from benchmarks.meters import peak_bytes
from benchmarks.tables import markdown

LANGUAGES = ("es", "fr", "ru", "zh", "ar")
MODELS = {
    "nvidia/parakeet-tdt-0.6b-v3": ("es", "fr", "ru"),
    "nvidia/parakeet-ctc-0.6b": (),
    "openai/whisper-large-v3-turbo": LANGUAGES,
    "openai/whisper-small": LANGUAGES,
    "openai/whisper-base": LANGUAGES,
    "openai/whisper-tiny": LANGUAGES,
    "facebook/wav2vec2-base-960h": (),
}


def on_accented(job: Job) -> dict[str, Any]:
    model = eartune.load(job.model, device=job.device)
    model.transcribe(warm_up_audio(read_rows(job.table)), sampling_rate=RATE, language="en")
    scores = eartune.evaluate(model, job.table, language="en")
    speed = sum(map(seconds_of, read_rows(job.table))) / scores.decode_seconds
    return {"accented": scores.wer, "speed": speed, "peak_bytes": peak_bytes(job)}


def on_languages(job: Job) -> dict[str, Any]:
    rows = read_rows(corpora_folder() / "languages" / "test.csv")
    known = [row for row in rows if row["language"].split("-")[0] in MODELS[job.model]]
    scores = eartune.evaluate(job.model, write_rows(job.out / "known.csv", known), device=job.device)
    return {each.language.split("-")[0]: each.error for each in scores.languages}


def line(model: str, figures: dict[str, Any]) -> list[str]:
    errors = [f"{100 * figures[name]:.1f}" if name in figures else "" for name in ("accented", *LANGUAGES)]
    return [model, *errors, f"{figures['speed']:.1f}", f"{figures['peak_bytes'] / 1e9:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path("runs/models"))
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"no model here is named {', '.join(sorted(unknown))}")
    options.out.mkdir(parents=True, exist_ok=True)
    isolation, record = Isolation(options.device), options.out / f"{options.device}.json"
    found = json.loads(record.read_text()) if record.exists() else {}
    for model in options.models or MODELS:
        job = Job(model, corpora_folder() / "accented" / "test.csv", options.out.resolve(), options.device)
        for measure, gives in ((on_accented, ["accented"]), (on_languages, MODELS[model])):
            if set(gives) - found.get(model, {}).keys():
                found[model] = found.get(model, {}) | isolation.run(measure, job)
                record.write_text(json.dumps(found, indent=2))
    header = ["model", "`accented`", *LANGUAGES, "times real time", "peak GB"]
    print(markdown(header, [line(model, found[model]) for model in MODELS if model in found]))


if __name__ == "__main__":
    main()
