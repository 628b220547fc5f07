"""A job's keywords as the `DecodeOptions` for one model, with the files that they name read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from eartune.data.example import Example
from eartune.decoding.fusion import Fusion
from eartune.errors import DataError, OptionError
from eartune.families.predictor import BringsNgrams, Predictor
from eartune.inference.hotword_list import read_hotwords
from eartune.inference.ngram_source import fusion_of, sentences_in
from eartune.inference.ngram_tuning import tuned, validation_rows
from eartune.options import DecodeOptions, flag
from eartune.options.steering import SteeringOptions
from eartune.progress import note, warn

TELLING_WORDS = 5  # a shorter sentence is in any large text by chance


def decode_options(keywords: Mapping[str, Any], predictor: Predictor, job: str) -> DecodeOptions:
    """Once for a job and model, since it may build an n-gram model."""
    asked = SteeringOptions.from_keywords(keywords)
    asked.require_applicable(predictor.traits, job)
    options = replace(
        DecodeOptions.from_keywords(keywords),
        hotwords=() if asked.hotwords is None else read_hotwords(asked.hotwords),
        prompt=_prompt(asked.prompt),
    )
    options = replace(options, lm=_fusion(asked, predictor, options))
    if options.steering:
        predictor.check(options)
    if asked.lm_tune is not None:
        rows = validation_rows(asked.lm_tune)
        warn_of_known_text(options, rows, "the tuned weight will be too high")
        fusion = tuned(predictor, options, asked, rows)
        options = replace(options, lm=replace(fusion, tuned_on=frozenset(map(_place, rows))))
    return options


def _prompt(given: object) -> str | None:
    if not isinstance(given, str | None):
        raise OptionError(
            f"The prompt is a {type(given).__name__}. Give one text; a list of terms is for hotwords."
        )
    if given and given.encode(errors="ignore").decode() != given:
        raise OptionError("--prompt is not valid Unicode. Set the terminal's encoding to UTF-8.")
    return " ".join((given or "").split()) or None


def _fusion(asked: SteeringOptions, predictor: Predictor, options: DecodeOptions) -> Fusion | None:
    fusion = None
    if asked.lm is None:
        fusion = _brought(predictor)
    elif not (isinstance(asked.lm, str) and asked.lm == "none"):
        predictor.reader_for(options).require_obeyed("lm")  # before minutes are spent on building it
        fusion = fusion_of(asked.lm)
    if fusion is None:
        for name in asked.given().keys() & {"lm_weight", "word_bonus", "lm_tune"}:
            raise OptionError(f"{flag(name)} is for an n-gram model. Give one with --lm.")
        return None
    return replace(
        fusion,
        weight=fusion.weight if asked.lm_weight is None else asked.lm_weight,
        word_bonus=fusion.word_bonus if asked.word_bonus is None else asked.word_bonus,
    )


def _brought(predictor: Predictor) -> Fusion | None:
    if not isinstance(predictor, BringsNgrams) or (own := predictor.own_ngrams()) is None:
        return None
    try:
        fusion = fusion_of(own.path)
    except DataError as error:
        warn(f"The model's own n-gram model is not used. {error}")
        return None
    note(f"Decoding with the model's own n-gram model, {own.path.name}. To do without, pass --lm none.")
    return replace(fusion, name=own.path.name, **own.weights)


def warn_of_known_text(
    options: DecodeOptions,
    scored: Sequence[Example],
    effect: str = "this score is better than new speech will get",
) -> None:
    """A score flatters an n-gram model that was built from the answers, or tuned on them."""
    if not (fusion := options.lm):
        return
    rows = [(example, sentences_in(example.text)) for example in scored]
    known = [
        (example, sentences) for example, sentences in rows if sentences and all(map(fusion.holds, sentences))
    ]
    if len(known) > len(rows) / 2 or any(sum(map(len, sentences)) >= TELLING_WORDS for _, sentences in known):
        warn(
            f"{len(known):,} of the {len(rows):,} transcripts are in the n-gram model's text, {fusion.name}, such as "
            f"that of {known[0][0].where}. Unless people will say these very sentences, {effect}."
        )
    if tuned_on := sum(_place(example) in fusion.tuned_on for example in scored):
        warn(f"--lm-tune has {tuned_on:,} of the rows that are scored, so {effect}. Tune on other rows.")


def _place(example: Example) -> tuple[str, int, str]:
    return os.path.realpath(example.file), example.line, example.text
