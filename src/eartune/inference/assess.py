"""Predict, then score against the user's own text. Validation, `evaluate` and exports all come here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from eartune.data.example import Example, Label
from eartune.errors import DataError, ModelError
from eartune.families.predictor import Predictor, Traits
from eartune.options import DecodeOptions
from eartune.prediction import Prediction
from eartune.results.scores import Difference, Scores, Verdict
from eartune.scoring.classes import score_classes
from eartune.scoring.counting import Transcribed
from eartune.scoring.intervals import Tally, difference_interval, rate
from eartune.scoring.rules import DEFAULT_RULES, Rules
from eartune.scoring.speech import score_speech, written_in


@dataclass(frozen=True, eq=False)
class Assessment:
    examples: Sequence[Example]
    predictions: Sequence[Prediction]
    scores: Scores
    tally: Tally  # each row's counts, for the figure that `scores.metric` names
    labels: tuple[Label, ...] = ()  # the model's classes
    hypotheses: Sequence[Label] = ()  # each row's transcript or predicted class
    languages: Sequence[str | None] = ()  # whose case rules each row's text was normalised by
    window: str | None = None  # that a Whisper was decoded in
    hotwords: Sequence[str] = ()  # that were counted
    rules: Rules = DEFAULT_RULES
    transcribed: Sequence[Transcribed] = ()  # each row as it was scored


def assess(
    predictor: Predictor, examples: Sequence[Example], options: DecodeOptions, rules: Rules = DEFAULT_RULES
) -> Assessment:
    from eartune.inference.predict import predict, with_window  # these bring in torch

    traits = predictor.traits
    began = time.perf_counter()
    options = with_window(predictor, [example.seconds for example in examples], options)
    predictions = predict(predictor, examples, options)
    spoken = replace(traits, language=options.language or traits.language, task=options.task or traits.task)
    seconds, hotwords = time.perf_counter() - began, [hotword.text for hotword in options.hotwords]
    return replace(
        assessment_of(spoken, examples, predictions, seconds, hotwords, rules), window=options.window
    )


def assessment_of(
    traits: Traits,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    decode_seconds: float = 0.0,
    hotwords: Sequence[str] = (),
    rules: Rules = DEFAULT_RULES,
) -> Assessment:
    """Score predictions that are already made. `traits` gives the language of rows that name none."""
    if not examples:
        raise DataError("There are no rows to score.")
    if traits.classifies:
        return _assess_classes(traits.labels, examples, predictions, decode_seconds)
    languages = [
        written_in(example.language or traits.language, example.task or traits.task) for example in examples
    ]
    return _assess_speech(examples, predictions, languages, decode_seconds, hotwords, rules)


def part_of(whole: Assessment, rows: slice) -> Assessment:
    examples, predictions = whole.examples[rows], whole.predictions[rows]
    if whole.labels:
        return _assess_classes(whole.labels, examples, predictions, None)
    return _assess_speech(examples, predictions, whole.languages[rows], None, whole.hotwords, whole.rules)


def compare(this: Assessment, other: Assessment) -> Difference:
    """The paired difference, `this` minus `other`, with a verdict on `this`."""
    other = on_terms_of(this, other)
    whole = _difference(this.scores.metric, this.tally, other.tally)
    if this.tally.spelling is None:
        return whole
    rest = _difference(whole.metric, this.tally.without_spelling(), other.tally.without_spelling())
    assert other.tally.spelling is not None
    spelling = rate(int((this.tally.spelling - other.tally.spelling).sum()), int(this.tally.lengths.sum()))
    return replace(whole, spelling=spelling, without_spelling=rest)


def _difference(metric: Literal["wer", "cer", "accuracy"], this: Tally, other: Tally) -> Difference:
    value = this.rate - other.rate
    low, high = difference_interval(this, other)
    verdict: Verdict = "better" if high < 0 else "worse" if low > 0 else "too little data to tell"
    if metric == "accuracy":  # the tallies count errors
        value, low, high = 0.0 - value, 0.0 - high, 0.0 - low
    return Difference(
        metric=metric,
        value=value,
        interval=(low, high),
        verdict=verdict,
        resampled=this.resampled,
        improved=int((this.errors < other.errors).sum()),
        worsened=int((this.errors > other.errors).sum()),
    )


def on_terms_of(this: Assessment, other: Assessment) -> Assessment:
    """`other` scored as `this` was. They differ where only one model knows its language or takes hotwords."""
    if (
        len(this.examples) != len(other.examples)
        or this.scores.metrics().keys() != other.scores.metrics().keys()
    ):
        raise DataError("Two models can be compared only on the same rows.")
    if (this.languages, this.hotwords) == (other.languages, other.hotwords):
        return other
    return _assess_speech(
        this.examples,
        other.predictions,
        this.languages,
        other.scores.decode_seconds,
        this.hotwords,
        this.rules,
    )


def _assess_speech(
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    languages: Sequence[str | None],
    decode_seconds: float | None,
    hotwords: Sequence[str],
    rules: Rules,
) -> Assessment:
    rows = [
        Transcribed(
            example.text, prediction.text, example.speaker, language, example.labelled_by, prediction.language
        )
        for example, prediction, language in zip(examples, predictions, languages, strict=True)
    ]
    scores, tally = score_speech(rows, hotwords, rules)
    stopped = sum(prediction.stopped is not None for prediction in predictions)
    scores = replace(scores, stopped=stopped, decode_seconds=decode_seconds)
    hypotheses = [prediction.text for prediction in predictions]
    return Assessment(
        examples,
        predictions,
        scores,
        tally,
        hypotheses=hypotheses,
        languages=languages,
        hotwords=hotwords,
        rules=rules,
        transcribed=rows,
    )


def _assess_classes(
    labels: tuple[Label, ...],
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    decode_seconds: float | None,
) -> Assessment:
    truths, guesses = [], []
    for example, prediction in zip(examples, predictions, strict=True):
        if example.label is None:
            raise DataError(f"{example.where} has no label to score against. Name it with --label-column.")
        chances = prediction.probabilities
        if len(chances) != len(labels):
            raise ModelError(f"The model gave {len(chances)} scores for its {len(labels)} classes.")
        truths.append(example.label)
        guesses.append(labels[max(range(len(chances)), key=chances.__getitem__)])
    scores, tally = score_classes(truths, guesses, labels, [example.speaker for example in examples])
    scores = replace(scores, decode_seconds=decode_seconds)
    return Assessment(examples, predictions, scores, tally, labels=labels, hypotheses=guesses)
