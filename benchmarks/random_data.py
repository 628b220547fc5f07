"""Noise and nonsense with the lengths of the real corpora. Time depends on nothing else in training."""

import string
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.job import Row

QUANTILES = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 1)
INTENT_TOKENS = (6, 9, 11, 12, 13, 14, 15, 16, 19, 27, 35, 46, 80)  # with BERT's start and end
INTENT_CLASSES = 12


@dataclass(frozen=True)
class Speech:
    seconds: tuple[float, ...]  # at each of QUANTILES
    characters_per_second: float
    rate: int = 16_000


SPEECH = {
    "accented": Speech((2.05, 2.71, 3.0, 3.23, 3.48, 3.79, 4.21, 4.82, 6.0, 8.08, 10.5, 13.3, 20.4), 6.8),
    "audiobooks": Speech(
        (2.03, 6.99, 11.3, 12.6, 13.3, 14.2, 14.6, 15.0, 15.3, 15.5, 15.8, 16.2, 16.7), 14.6
    ),
    "short": Speech((2.0, 2.3, 2.45, 2.55, 2.62, 2.7, 2.76, 2.82, 2.88, 2.94, 2.97, 2.99, 3.0), 15.0),
    "digits": Speech(
        (0.16, 0.31, 0.36, 0.4, 0.44, 0.47, 0.51, 0.54, 0.57, 0.64, 0.75, 0.93, 1.31), 8.2, 8_000
    ),
}


def lengths(at_quantiles: tuple[float, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(np.interp((np.arange(count) + 0.5) / count, QUANTILES, at_quantiles))


def nonsense(tokens: float, rng: np.random.Generator) -> str:
    letters = rng.choice(list(string.ascii_lowercase), (max(1, round(tokens)), 3))
    return " ".join(map("".join, letters))


def generate(corpus: str, count: int, folder: Path) -> list[Row]:
    rng = np.random.default_rng(0)
    if corpus == "intents":
        return [
            {"text": nonsense(tokens - 2, rng), "label": f"intent-{row % INTENT_CLASSES}"}
            for row, tokens in enumerate(lengths(INTENT_TOKENS, count, rng))
        ]

    speech, rows = SPEECH[corpus], []
    folder.mkdir(parents=True)
    for row, seconds in enumerate(lengths(speech.seconds, count, rng)):
        time = np.arange(round(seconds * speech.rate), dtype=np.float32) / speech.rate
        syllables = np.sin(4 * np.pi * time) ** 2
        clip = folder / f"{row}.wav"
        soundfile.write(clip, 0.1 * syllables * rng.standard_normal(len(time), np.float32), speech.rate)
        rows.append({"audio": str(clip), "text": nonsense(seconds * speech.characters_per_second / 4, rng)})
    return rows
