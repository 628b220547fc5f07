"""Corpus WER and CER: all errors over all reference words, never a mean of rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eartune.results.scores import ErrorRates, LanguageScores, ModelLabelled, SpeechScores
from eartune.scoring.counting import Counts, Transcribed, count_row
from eartune.scoring.hotwords import score_hotwords
from eartune.scoring.intervals import Tally, rate, rate_interval
from eartune.scoring.rules import DEFAULT_RULES, Rules
from eartune.scoring.style import style_of


def written_in(language: str | None, task: str | None) -> str | None:
    """The language of a row's text, given what is spoken. Whisper translates into English only."""
    return "en" if task == "translate" else language


def score_speech(
    rows: Sequence[Transcribed], hotwords: Sequence[str] = (), rules: Rules = DEFAULT_RULES
) -> tuple[SpeechScores, Tally]:
    """The scores, and each row's counts for the figure that leads."""
    counts = np.empty((len(rows), 3, len(Counts._fields)), np.int64)
    balances = np.empty(len(rows), np.int64)
    by_language: defaultdict[str | None, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        *counts[place], balances[place] = count_row(row, rules)
        by_language[row.language].append(place)
    leading, spoken, raw = counts.transpose(1, 0, 2)  # each (rows, the fields of Counts)

    speakers = [row.speaker for row in rows]
    by_word, by_character = (Tally.of(leading[:, first], leading[:, first + 1], speakers) for first in (0, 2))
    tally, spoken_errors = (by_character, spoken[:, 2]) if balances.sum() > 0 else (by_word, spoken[:, 0])
    languages = tuple(
        LanguageScores(
            language,
            len(own),
            wer=by_word.of_rows(own).rate,
            cer=by_character.of_rows(own).rate,
            metric="cer" if balances[own].sum() > 0 else "wer",
            spoken=_rates(spoken[own]),
        )
        for language, own in sorted(by_language.items(), key=lambda pair: pair[0] or "")
    )
    total = Counts(*leading.sum(axis=0).tolist())
    labellers = [row.labelled_by for row in rows if row.labelled_by]
    texts = ((row.text, row.hypothesis, row.language) for row in rows)
    scores = SpeechScores(
        rows=len(rows),
        wer=by_word.rate,
        cer=by_character.rate,
        wer_interval=rate_interval(by_word),
        cer_interval=rate_interval(by_character),
        metric="cer" if tally is by_character else "wer",
        resampled=tally.resampled,
        speakers=len(set(filter(None, speakers))),
        words=total.words,
        substitutions=total.word_errors - total.deletions - total.insertions,
        deletions=total.deletions,
        insertions=total.insertions,
        normalizer=rules.normalizer,
        raw=_rates(raw),
        style=style_of(row.hypothesis for row in rows),
        languages=languages if any(by_language) else (),
        hotwords=score_hotwords(hotwords, texts) if hotwords else None,
        model_labelled=ModelLabelled(len(labellers), tuple(dict.fromkeys(labellers))) if labellers else None,
        spoken=_rates(spoken),
        replacements=len(rules.replacements) or None,
    )
    return scores, replace(tally, spelling=np.maximum(tally.errors - spoken_errors, 0))


def row_figures(tally: Tally, row: int) -> dict[str, int]:
    """In words or characters, as the figure that leads."""
    assert tally.spelling is not None
    return {
        "errors": int(tally.errors[row]),
        "spelling_errors": int(tally.spelling[row]),
        "reference_length": int(tally.lengths[row]),
    }


def _rates(counts: NDArray[np.int64]) -> ErrorRates:
    total = Counts(*counts.sum(axis=0).tolist())
    return ErrorRates(rate(total.word_errors, total.words), rate(total.character_errors, total.characters))
