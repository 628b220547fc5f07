"""Steering two models alike, as far as the second can obey."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

from eartune.errors import ModelError, OptionError
from eartune.inference.model import Model
from eartune.inference.steering import decode_options
from eartune.options import DecodeOptions
from eartune.options.steering import SteeringOptions
from eartune.progress import warn
from eartune.report import caveats
from eartune.report.wording import count

STEERING = {
    "lm": ("lm", "lm_weight", "word_bonus", "lm_tune"),
    "prompt": ("prompt",),
    "hotwords": ("hotwords",),
}


def steered_alike(
    other: Model, keywords: Mapping[str, Any], first: DecodeOptions
) -> tuple[DecodeOptions, tuple[str, ...]]:
    """As much of the first model's steering as the other can obey, and the names of the rest."""
    keywords = {**keywords, "hotwords": first.hotwords or None}  # an iterator cannot be read again
    given = [name for name, own in STEERING.items() if any(keywords.get(each) is not None for each in own)]
    *fewer, every = (names for size in range(len(given) + 1) for names in combinations(given, size))

    def without(names: tuple[str, ...]) -> tuple[DecodeOptions, tuple[str, ...]]:
        dropped = {each for name in names for each in STEERING[name]}
        kept = {name: value for name, value in keywords.items() if name not in dropped}
        options = decode_options(kept, other._predictor, "evaluate")
        if lacking := tuple(name for name in names if name in first.steering):
            warn(caveats.of_steering(other._name, lacking))
        return options, lacking

    for names in fewer:
        with suppress(ModelError, OptionError):
            return without(names)
    return without(every)


def steering_settings(keywords: Mapping[str, Any], options: DecodeOptions) -> dict[str, object]:
    """For the report. A Python object is not shown, since it may be all of the user's text."""
    given = {name: keywords.get(name) for name in SteeringOptions.declared}
    shown = {
        name: value if isinstance(value, str | os.PathLike | float | int | None) else True
        for name, value in given.items()
    }
    return {
        **shown,
        "hotwords": count(len(options.hotwords), "entry", "entries") if options.hotwords else None,
    }
