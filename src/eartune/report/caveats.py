"""What a reader must know to trust a score, in the same words wherever the score is shown."""

from collections.abc import Sequence

from eartune.options import flag
from eartune.report.wording import listed, short_name
from eartune.results.scores import Scores, SpeechScores


def of_labels(scores: Scores) -> str | None:
    if not isinstance(scores, SpeechScores) or not (labelled := scores.model_labelled):
        return None
    share = "all" if labelled.rows == scores.rows else f"{labelled.rows:,} of {scores.rows:,}"
    return (
        f"This is a score against model-labelled rows ({share}, by "
        f"{listed([short_name(model) for model in labelled.models])}): there it measures agreement with "
        "those labels, not accuracy."
    )


def of_steering(other_model: str, unsteered: Sequence[str]) -> str:
    flags = listed([flag(name) for name in unsteered])
    return (
        f"{other_model} cannot obey {flags}, so it is scored without {'them' if unsteered[1:] else 'that'}."
    )
