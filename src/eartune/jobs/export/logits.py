"""How far an export's logits are from its source's."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from eartune.data.example import Example
from eartune.families.predictor import Input, Predictor
from eartune.inference.predict import predict
from eartune.jobs.export.long_recording import beginning
from eartune.options import DecodeOptions, Seconds

Pair: TypeAlias = tuple[NDArray[np.float32] | None, NDArray[np.float32] | None]  # source's, export's

BATCH = 5  # six rows make a full batch and a row alone, neither of a size that was traced
LEAST_SPREAD = 0.1  # an untrained head's logits hardly differ, which would make rounding look large
SHORTEST: Seconds = 0.1


class Probe(NamedTuple):
    """For a runtime that makes its own features and gives only text."""

    logits: Callable[[Sequence[Input]], Iterable[Pair]]
    tolerance: float  # without int8

    @torch.no_grad()
    def logits_of(self, examples: Sequence[Example], longest: Seconds) -> list[Pair]:
        inputs = [Input(example, beginning(example, longest)) for example in examples]
        return list(self.logits([item for item in inputs if item.seconds >= SHORTEST]))


def predicted_logits(
    source: Predictor, export: Predictor, examples: Sequence[Example], options: DecodeOptions
) -> list[Pair]:
    options = replace(options, logits=True, batch_size=BATCH)
    if export.traits.task and not export.traits.language:
        options = replace(options, language="en")  # a near tie in detecting it would change every logit
    theirs, ours = (predict(model, examples, options) for model in (source, export))
    return [(one.logits, other.logits) for one, other in zip(theirs, ours, strict=True)]


def logit_gap(rows: Iterable[Pair]) -> float | None:
    """The worst row's root mean square difference, over the logits' spread. None if no row gave any."""
    gaps, spreads = [], []
    for one, other in rows:
        if one is None or not one.size:
            continue
        if other is None or other.shape != one.shape or not np.isfinite(other).all():
            return math.inf
        # Adding one number to all of a step's logits changes nothing, so their means are left out.
        gaps.append(math.sqrt((other - one).var(-1).mean()))
        spreads.append(math.sqrt(one.var(-1).mean()))
    return max(gaps) / max(LEAST_SPREAD, float(np.mean(spreads))) if gaps else None
