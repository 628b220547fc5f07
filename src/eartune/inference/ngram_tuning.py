"""Choosing an n-gram model's weight and word bonus on validation rows, which are heard once."""

import math
from dataclasses import replace
from functools import cache
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from eartune.data.example import Example
from eartune.data.read import all_of, read
from eartune.decoding.fusion import Fusion
from eartune.errors import DataError
from eartune.families.predictor import Predictor
from eartune.inference.predict import decode_recordings
from eartune.longform.joining import join_texts
from eartune.options import DataOptions, DecodeOptions
from eartune.options.steering import SteeringOptions
from eartune.prediction import Prediction
from eartune.progress import note, task
from eartune.scoring.speech import Transcribed, score_speech

WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
BONUSES = (0.0, 1.0, 2.0, 3.0, 4.5, 6.0)
MOST_ROWS = 300


@runtime_checkable
class Rereads(Protocol):
    def reread(self, logits: NDArray[np.float32], options: DecodeOptions) -> Prediction: ...


def validation_rows(data: object) -> list[Example]:
    corpus = all_of(read(data, DataOptions(), modality="speech", role="validation"))
    for problem in corpus.problems:
        if problem.severity == "error":
            raise DataError(f"{problem}\n`eartune check` lists all that is wrong with the rows of --lm-tune.")
    if not corpus.examples:
        raise DataError(f"{corpus.name} has no rows.")
    return corpus.examples


def tuned(
    predictor: Predictor, options: DecodeOptions, asked: SteeringOptions, rows: list[Example]
) -> Fusion:
    """A value that the user has given stays."""
    reader = predictor.reader_for(options)
    assert isinstance(reader, Rereads)
    rows = rows[:: math.ceil(len(rows) / MOST_ROWS)]
    heard = []
    plain = replace(options, lm=None, hotwords=(), beams=1, words=False, logits=True)
    for row, decoded in zip(rows, decode_recordings(predictor, rows, plain), strict=True):
        if decoded.error:
            raise DataError(f"{row.where}  {decoded.error}") from decoded.error
        heard.append([part.prediction.logits for part in decoded.parts if part.prediction.logits is not None])

    with task("Weights tried", None) as advance:

        @cache
        def errors(weight: float, bonus: float) -> float:
            trial = replace(options, lm=replace(options.lm, weight=weight, word_bonus=bonus))
            texts = (join_texts(reader.reread(logits, trial).text for logits in parts) for parts in heard)
            scores, _ = score_speech(
                [
                    Transcribed(row.text, text, language=row.language)
                    for row, text in zip(rows, texts, strict=True)
                ]
            )
            advance()
            return scores.error

        first = best = (options.lm.weight, options.lm.word_bonus)
        while True:  # one of the two at a time; on a tie the earlier pair stays
            before = best
            if asked.lm_weight is None:
                best = min([best, *((weight, best[1]) for weight in WEIGHTS)], key=lambda pair: errors(*pair))
            if asked.word_bonus is None:
                best = min([best, *((best[0], bonus) for bonus in BONUSES)], key=lambda pair: errors(*pair))
            if best == before:
                break
        note(
            f"On {len(rows):,} validation rows, --lm-weight {best[0]:g} --word-bonus {best[1]:g} does best: "
            f"{errors(*best):.1%} errors, against {errors(*first):.1%} before tuning. Pass these two from now on."
        )
    return replace(options.lm, weight=best[0], word_bonus=best[1])
