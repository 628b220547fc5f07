"""Feed the readers damaged corpora and odd rows. Anything but a result or an EartuneError is a failure."""

import argparse
import gzip
import io
import random
import re
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from seeds import seeds

from eartune import EartuneError
from eartune.data.read import read, read_scored
from eartune.options import DataOptions

SLOWEST_CASE = 5.0  # CPU seconds
TOKENS = [
    *(bytes([byte]) for byte in b"\"'\\,;|\t\n\r []{}:<>&#=-./\0\xff\x81"),
    *(
        word.encode()
        for word in ["\ufeff", "é", "٣", "²", "\u2028", "-->", "sep=", "\\ud800", "\\u0000", "~/"]
    ),
    *(
        b"null",
        b"NaN",
        b"true",
        b"1e999",
        b"-1",
        b"0",
        b"[]",
        b"{}",
        b'""',
        b"[[1],[]]",
        b"9" * 400,
        b"9" * 5000,
    ),
    *(b"audio", b"text", b"label", b"labels", b"split", b"start", b"a.wav", b"train", b"Total", b"ms"),
]
VALUES = [
    *(
        None,
        "",
        "a.wav",
        "some words",
        "\ud800",
        "\0",
        "train",
        b"",
        b"\xff",
        True,
        0,
        -1,
        16_000,
        10**400,
        1.5,
    ),
    *(
        float("nan"),
        float("inf"),
        1j,
        object(),
        Path("a.wav"),
        [],
        {},
        (),
        [1, 2],
        [[1], []],
        ["a"],
        [None],
        {1},
    ),
    *(
        {"path": 3},
        {"bytes": "x"},
        {"array": [0.1] * 99},
        {"array": "x", "sampling_rate": "y"},
        {"input_ids": 1},
    ),
    *(np.zeros(shape) for shape in [(), 0, 99, (1, 99), (4, 99), (0, 3)]),
    *(np.arange(3), np.array(["a", "b"]), np.full(99, 1e300), np.int8(1), np.str_("x"), (np.zeros(99), 8000)),
]
KEYS = ["audio", "text", "label", "labels", "input_values", "attention_mask", "sampling_rate", "start", "end"]
KEYS += ["duration", "speaker", "task", "split", "hypothesis", "pair", "other", 1, None]
OPTIONS = {
    "delimiter": [",", "tab", " ", "::", "\\", "'", "]", ""],
    "encoding": ["utf-8", "utf-16", "cp1252", "utf-7", "idna", "unicode_escape", "nonsense"],
    "split": ["train", "dev", "Sheet", ""],
    **{
        f"{role}_column": ["1", "2", "text", "audio", ""]
        for role in ("audio", "text", "label", "pair", "speaker")
    },
}


def mutated(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.9:  # damage inside the archive reaches further
        source, buffer = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
        victim = rng.choice([name for name in source.namelist() if name.startswith("xl/")])
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in source.namelist():
                archive.writestr(
                    name, mutated(source.read(name), rng) if name == victim else source.read(name)
                )
        return buffer.getvalue()
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randrange(len(content) + 1)
        end, way = start + rng.choice([0, 1, 1, 4, 30]), rng.randrange(7)
        if way < 2 and (words := list(re.finditer(rb'"[^"]*"|[\w.]+', content[:5000]))):
            start, end = rng.choice(words).span()
        repeats = rng.choice([2, 2, 2, 50, 3000])
        token = rng.choice(TOKENS)
        new = [
            token,
            b'"%s"' % token,
            token,
            b"",
            rng.randbytes(end - start),
            content[start:end] * repeats,
            b"",
        ][way]
        content = (content[:start] + new + (content[end:] if way < 6 or rng.random() < 0.7 else b""))[
            :300_000
        ]
    return gzip.compress(content)[: rng.choice([None, None, -9])] if rng.random() < 0.02 else content


def odd_rows(rng):
    keys, usual = rng.sample(KEYS, rng.randint(1, 4)), rng.choices(VALUES, k=6)
    keys = [*rng.choice([("audio", "text"), ("text", "label"), ("input_values", "labels"), ()]), *keys]
    sound = {
        "audio": "a.wav",
        "text": "some words",
        "label": 1,
        "input_values": np.zeros(99),
        "labels": [1, 2],
    }
    rows = [
        {
            key: rng.choice(VALUES) if rng.random() < 0.3 else sound.get(key, value)
            for key, value in zip(keys, usual, strict=False)
        }
        for _ in range(rng.randint(1, 4))
    ]
    rows = [tuple(row.values()) for row in rows] if rng.random() < 0.4 else rows
    return [*rows, rng.choice(VALUES)] if rng.random() < 0.1 else rows


def run_case(number, corpora):
    rng = random.Random(number)
    options = DataOptions(
        **{name: rng.choice(values) for name, values in OPTIONS.items() if rng.random() < 0.04}
    )
    with tempfile.TemporaryDirectory() as folder:
        if rng.random() < 0.2:
            data = odd_rows(rng)
            data = iter(data) if rng.random() < 0.2 else data
        else:
            target, files = rng.choice(corpora)
            victim = rng.choice([name for name in files if files[name]])
            for name, content in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(mutated(content, rng) if name == victim else content)
            data = Path(folder, target)
        try:
            if rng.random() < 0.08:
                examples = [example for example, _ in read_scored(data, options)]
            else:
                modality = rng.choice([None, None, None, "speech", "text"])
                examples = read(data, options, modality=modality, need_target=rng.random() < 0.8).examples
        except EartuneError:
            return "refused"
    for example in examples:
        f"{example.text}{example.speaker}{example.label}{example.pair}".encode()
    return "read"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=90, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int, help="run this case alone")
    arguments, corpora = parser.parse_args(), seeds()
    if arguments.case is not None:
        print(run_case(arguments.case, corpora))
        return 0
    number, outcomes, places = arguments.seed * 10**9, Counter(), set()
    deadline = time.process_time() + arguments.seconds
    while (began := time.process_time()) < deadline:
        try:
            outcome = run_case(number, corpora)
            if time.process_time() - began > SLOWEST_CASE:
                raise TimeoutError(f"over {SLOWEST_CASE} CPU seconds")
        except Exception as error:
            outcome, frames = "failed", traceback.extract_tb(error.__traceback__)
            frame = ([frame for frame in frames if "eartune" in frame.filename] or frames)[-1]
            if (place := f"{Path(frame.filename).name}:{frame.lineno} {type(error).__name__}") not in places:
                places.add(place)
                print(f"--case {number}  {place}: {str(error)[:150]!a}", flush=True)
        outcomes[outcome] += 1
        number += 1
    print(f"{outcomes.total():,} cases: {dict(outcomes)}")
    return 1 if places else 0


if __name__ == "__main__":
    sys.exit(main())
