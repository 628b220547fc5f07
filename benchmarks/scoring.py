"""CPU time of `eartune.score` on 50,000 rows: python -m benchmarks.scoring

References are drawn from the corpora in EARTUNE_CORPORA. Hypotheses are synthetic: each word, or Chinese character,
is replaced by another of its language with a chance of 15%. Only the public interface is used, so the script also
runs on an earlier eartune.
"""

import argparse
import csv
import os
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import eartune

WRONG = 0.15
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# Each set's corpus, and the share of its rows that hold a number: in words, and in the hypothesis in digits.
SETS = {
    "short English sentences": ("accented", 0.0),
    "audiobooks": ("audiobooks", 0.0),
    "five languages": ("languages", 0.0),
    "short English sentences, a number in one of ten": ("accented", 0.1),
    "short English sentences, a number in each": ("accented", 1.0),
}


def rows(corpus: str, numbered: float, count: int) -> Iterator[dict[str, str]]:
    with Path(os.environ["EARTUNE_CORPORA"], corpus, "train.csv").open(encoding="utf-8") as file:
        texts = [(row["text"], row.get("language", "en")) for row in csv.DictReader(file)]
    split = [(list(text) if language == "zh" else text.split(), language) for text, language in texts]
    vocabulary = defaultdict(list)
    for words, language in split:
        vocabulary[language] += words
    rng = random.Random(0)
    for words, language in rng.choices(split, k=count):
        heard = [rng.choice(vocabulary[language]) if rng.random() < WRONG else word for word in words]
        if rng.random() < numbered:
            number = str(rng.randrange(10 ** rng.randint(1, 4)))
            words, heard = [*words, *(DIGITS[int(digit)] for digit in number)], [*heard, number]
        space = "" if language == "zh" else " "
        yield {"text": space.join(words), "hypothesis": space.join(heard), "language": language}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    count = parser.parse_args().rows
    eartune.score(list(rows("accented", 0, 1)))  # which imports the rest
    print("| rows | CPU s |\n|---|---|")
    for name, (corpus, numbered) in SETS.items():
        table = list(rows(corpus, numbered, count))
        began = time.process_time()
        eartune.score(table)
        print(f"| {name} | {time.process_time() - began:.1f} |", flush=True)


if __name__ == "__main__":
    main()
