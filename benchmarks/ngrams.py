"""CPU time and peak memory of building an n-gram model, and the cost of a query: python -m benchmarks.ngrams

The text is synthetic: words drawn independently by Zipf's law. It repeats fewer n-grams than real text does, so its
model is larger.
"""

import argparse
import resource
import sys
import time
from collections.abc import Iterator

import numpy as np

from eartune.decoding.ngrams.smoothing import estimate

VOCABULARY = 200_000
MEAN_WORDS = 20
AT_ONCE = 10_000


def sentences(count: int, seed: int) -> Iterator[list[str]]:
    rng = np.random.default_rng(seed)
    words = np.array([f"w{rank}" for rank in range(VOCABULARY)], object)
    chances = 1 / np.arange(1, VOCABULARY + 1)
    for done in range(0, count, AT_ONCE):
        lengths = rng.integers(1, 2 * MEAN_WORDS, min(AT_ONCE, count - done))
        drawn = rng.choice(words, lengths.sum(), p=chances / chances.sum())
        yield from (sentence.tolist() for sentence in np.split(drawn, lengths.cumsum()[:-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=1_000_000)
    count = parser.parse_args().sentences
    began = time.process_time()
    model = estimate(sentences(count, seed=0))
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
