"""Does the server last? Eight clients send the packaged sample's clips, and a tenth of the requests are bad or left.

It fails unless every good request gets the text that `transcribe` gives, and the server's memory stays flat.
"""

import argparse
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import openai
import psutil

import eartune
from benchmarks.job import read_rows
from benchmarks.serving import CLIENTS, started
from benchmarks.tables import markdown
from eartune.sample import FOLDER

FAULTS = ("not audio", "empty", "cut off", "too large", "bad field", "left")
STAGES = 10
MOST_GROWTH = 0.05  # of resident memory, from the first half's peak to the second's
UPLOAD_MB = 8


def ask(client: openai.OpenAI, kind: str, clip: bytes, number: int) -> str:
    """The text, or what became of the request."""
    spoilt = {
        "not audio": lambda: b"no audio\n" * (UPLOAD_MB << 16),
        "empty": bytes,
        "cut off": lambda: clip[:200],
        "too large": lambda: bytes((UPLOAD_MB << 20) + 1),
    }
    create = partial(
        client.audio.transcriptions.create,
        file=spoilt[kind]() if kind in spoilt else clip,
        model="any",
        temperature=9 if kind == "bad field" else 0,
        timeout=0.02 if kind == "left" else 600,
    )
    try:
        return list(create(stream=True))[-1].text if number % 4 == 0 else create().text
    except openai.APITimeoutError:
        return "timed out"
    except openai.APIStatusError as error:
        return f"status {error.status_code}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("model", nargs="?", default="openai/whisper-tiny")
    parser.add_argument("--requests", type=int, default=2000)
    options, chance = parser.parse_args(), random.Random(0)
    clips = [Path(row["audio"]).read_bytes() for row in read_rows(FOLDER / "test.csv")]
    plan = [
        (chance.choice(FAULTS) if number % 10 == 9 else "good", chance.choice(clips), number)
        for number in range(options.requests)
    ]
    answers, sizes, stage = [], [], -(-len(plan) // STAGES)
    serve = partial(eartune.serve, options.model, port=0, max_upload_mb=UPLOAD_MB)
    with started(serve) as (client, process), ThreadPoolExecutor(CLIENTS) as threads:
        for first in range(0, len(plan), stage):
            answers += threads.map(lambda request: ask(client, *request), plan[first : first + stage])
            sizes.append(psutil.Process(process.pid).memory_info().rss)

    wanted = dict(zip(clips, (each.text for each in eartune.transcribe(options.model, clips)), strict=True))
    outcomes = Counter(
        (kind, "right text" if answer == wanted[clip] else answer)
        for (kind, clip, _), answer in zip(plan, answers, strict=True)
    )
    growth = max(sizes[len(sizes) // 2 :]) / max(sizes[: len(sizes) // 2]) - 1
    print(
        markdown(["request", "outcome", "count"], [[*pair, str(n)] for pair, n in sorted(outcomes.items())])
    )
    print(
        f"\nResident MB after each {stage} requests:",
        *(f"{size / 1e6:.0f}" for size in sizes),
        f"({growth:+.1%})",
    )
    is_answered = all(outcome == "right text" for kind, outcome in outcomes if kind == "good")
    raise SystemExit(not is_answered or growth > MOST_GROWTH or process.exitcode != 0)


if __name__ == "__main__":
    main()
