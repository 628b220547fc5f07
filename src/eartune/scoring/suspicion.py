"""How strongly a prediction suggests that the row's text is wrong, and not the model."""

import math
from collections.abc import Sequence

from eartune.scoring.align import align, distance, stretches

TOO_WEAK = 0.5  # a model with this much error is confidently wrong more often than the labels are
UNHEARD = 0.5  # the suspicion of a text for which the model heard nothing, and so gave no confidence


def suspicion(reference: Sequence[str], hypothesis: Sequence[str], confidences: Sequence[float]) -> float:
    """From 0 to 1: the model's confidence where it most firmly disagrees. Each of its tokens has one."""
    if not hypothesis:
        return UNHEARD if reference else 0.0
    strongest, place = 0.0, 0
    for span in stretches(align(reference, hypothesis)):
        end = place + len(span.hypothesis)
        if span.kind != "equal":
            # Where the model left words out, it vouches for that with the words on either side.
            sure = confidences[place:end] or confidences[max(place - 1, 0) : place + 1]
            weight = (1 + _unlikeness("".join(span.reference), "".join(span.hypothesis))) / 2
            strongest = max(strongest, weight * _geometric_mean(sure))
        place = end
    return strongest


def carried_over(words: Sequence[str], confidences: Sequence[float], respelt: Sequence[str]) -> list[float]:
    """The confidences of `words`, for the same speech in another spelling."""
    found: list[float] = []
    place = 0
    for span in stretches(align(words, respelt)):
        own = confidences[place : place + len(span.reference)]
        near = own or confidences[max(place - 1, 0) : place + 1] or [0.0]
        found += own if span.kind == "equal" else [_geometric_mean(near)] * len(span.hypothesis)
        place += len(span.reference)
    return found


def _unlikeness(written: str, heard: str) -> float:
    """From 0 to 1. A mishearing or another spelling resembles the text, and a wrong label need not."""
    return distance(written, heard) / max(len(written), len(heard))


def _geometric_mean(confidences: Sequence[float]) -> float:
    return math.exp(sum(math.log(max(value, 1e-6)) for value in confidences) / len(confidences))
