"""CPU time and peak memory of building an n-gram model from a file, as --lm does: python -m benchmarks.ngrams

The text is synthetic: words drawn independently by Zipf's law. It repeats fewer n-grams than real text does, so its
model is larger.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from eartune.inference.ngram_source import fusion_of

VOCABULARY = 200_000
MEAN_WORDS = 20
LETTERS = 5  # of a word
AT_ONCE = 10_000


def sentences(count: int, seed: int) -> Iterator[list[str]]:
    rng = np.random.default_rng(seed)
    words = np.array([*islice(map("".join, product(ascii_lowercase, repeat=LETTERS)), VOCABULARY)], object)
    chances = 1 / np.arange(1, VOCABULARY + 1)
    for done in range(0, count, AT_ONCE):
        lengths = rng.integers(1, 2 * MEAN_WORDS, min(AT_ONCE, count - done))
        drawn = rng.choice(words, lengths.sum(), p=chances / chances.sum())
        yield from (sentence.tolist() for sentence in np.split(drawn, lengths.cumsum()[:-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=1_000_000)
    count = parser.parse_args().sentences
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "sentences.txt")).open("w") as file:
            file.writelines(f"{' '.join(words).capitalize()}.\n" for words in sentences(count, seed=0))
        began = time.process_time()
        model = fusion_of(path).model
        building = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    held_out = list(sentences(AT_ONCE, seed=1))
    began = time.process_time()
    model.perplexity(held_out)
    query = (time.process_time() - began) / sum(len(sentence) + 1 for sentence in held_out)
    print("| sentences | building, CPU s | peak memory, MB | µs a query |\n|---|---|---|---|")
    print(f"| {count:,} | {building:.0f} | {peak / 1e6:.0f} | {query * 1e6:.1f} |")


if __name__ == "__main__":
    main()
