"""A recording of over a minute, on which a model that stops early shows it by the words that it leaves out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from eartune.audio.clip import ArrayClip, Samples
from eartune.audio.decode import stream
from eartune.data.example import Example
from eartune.options import SAMPLING_RATE, Seconds
from eartune.prediction import Prediction
from eartune.scoring.style import split_words

SECONDS: Seconds = 70.0  # two whole windows of Whisper's, and a part of one
PAUSE: Seconds = 0.3
LEAST_SHARE = 0.8  # of the words; a model that hears other windows mishears some, and omits few


@dataclass(frozen=True)
class LongRecording:
    example: Example
    samples: Samples
    words: int | None  # that the source wrote for its clips one by one; None if it is a row's own beginning


def long_recording(
    examples: Sequence[Example], said: Sequence[Prediction], tokens: Sequence[int]
) -> LongRecording:
    """In the language whose rows need the most `tokens` a second, since a runtime may cut those off.

    It is the beginning of the longest row if that is long, and else the rows end to end.
    """
    languages: defaultdict[tuple[str | None, str | None], list[int]] = defaultdict(list)
    for row, example in enumerate(examples):
        languages[example.language, example.task].append(row)
    seconds = np.array([example.seconds or 0.0 for example in examples])
    chosen = max(languages.values(), key=lambda rows: np.take(tokens, rows).sum() / seconds[rows].sum())
    longest = examples[max(chosen, key=lambda row: seconds[row])]
    words = None
    if (longest.seconds or 0.0) >= SECONDS:
        blocks = [beginning(longest, SECONDS)]
    else:
        alike = [(examples[row], said[row]) for row in chosen]
        # In their own order, in which a speaker's rows mostly follow each other. A loop's words are no measure.
        rows = cycle([pair for pair in alike if not pair[1].stopped] or alike)
        blocks, words = [], 0
        while sum(map(len, blocks)) < SECONDS * SAMPLING_RATE:
            example, prediction = next(rows)
            blocks += [beginning(example, SECONDS), np.zeros(round(PAUSE * SAMPLING_RATE), np.float32)]
            words += count_words(prediction)
    samples = np.concatenate(blocks)
    audio, length = ArrayClip(samples, SAMPLING_RATE), len(samples) / SAMPLING_RATE
    return LongRecording(replace(longest, text="", audio=audio, seconds=length), samples, words)


def count_words(prediction: Prediction) -> int:
    return len(split_words(prediction.text).words)


def stops_early(words: int, expected: int) -> bool:
    return words < LEAST_SHARE * expected


def beginning(example: Example, seconds: Seconds) -> Samples:
    assert example.audio is not None
    blocks, wanted = [], round(seconds * SAMPLING_RATE)
    for block in stream(example.audio):
        blocks.append(block[:wanted])
        if (wanted := wanted - len(block)) <= 0:
            break
    return np.concatenate(blocks)
