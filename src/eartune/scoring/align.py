"""Edit distance and alignment between a reference and a hypothesis, as words or as characters."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from rapidfuzz.distance import Levenshtein

Metric: TypeAlias = Literal["wer", "cer"]


class Span(NamedTuple):
    kind: str  # "equal", "replace", "delete" or "insert"; a replacement is token for token
    reference: Sequence[str]
    hypothesis: Sequence[str]


def distance(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    return Levenshtein.distance(reference, hypothesis)


def edits(reference: Sequence[str], hypothesis: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each error's kind, and its place in the one and in the other."""
    return Levenshtein.editops(reference, hypothesis).as_list()  # type: ignore[return-value]


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Span]:
    return [
        Span(step.tag, reference[step.src_start : step.src_end], hypothesis[step.dest_start : step.dest_end])
        for step in Levenshtein.opcodes(reference, hypothesis)
    ]


def stretches(spans: Sequence[Span]) -> list[Span]:
    """Neighbouring errors joined into one "differ" span, which is how a reader sees them."""
    joined: list[Span] = []
    for kind, reference, hypothesis in spans:
        if kind != "equal" and joined and joined[-1].kind == "differ":
            last = joined.pop()
            reference, hypothesis = [*last.reference, *reference], [*last.hypothesis, *hypothesis]
        joined.append(Span("equal" if kind == "equal" else "differ", reference, hypothesis))
    return joined
