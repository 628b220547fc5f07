"""A job's keywords as the `DecodeOptions` for one model, with the files that they name read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from eartune.data.example import Example
from eartune.families.predictor import Predictor
from eartune.inference.hotword_list import read_hotwords
from eartune.options import DecodeOptions
from eartune.options.steering import SteeringOptions


def decode_options(keywords: Mapping[str, Any], predictor: Predictor, job: str) -> DecodeOptions:
    """Once for a job and model, since it may build an n-gram model."""
    asked = SteeringOptions.from_keywords(keywords)
    asked.require_applicable(predictor.traits, job)
    options = replace(
        DecodeOptions.from_keywords(keywords),
        hotwords=() if asked.hotwords is None else read_hotwords(asked.hotwords),
        prompt=" ".join((asked.prompt or "").split()) or None,
    )
    if options.steering:
        predictor.check(options)
    return options


def warn_of_known_text(options: DecodeOptions, scored: Sequence[Example]) -> None:
    """A score flatters an n-gram model that was built from the answers."""
