"""What a reader must know to trust a score, in the same words wherever the score is shown."""

from collections.abc import Sequence

from eartune.options import flag
from eartune.report.wording import count, listed, short_name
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


def of_normalizer(scores: SpeechScores) -> str:
    name, version = scores.normalizer.name, scores.normalizer.version
    forgiven = {
        "spoken": "Scores forgive what sounds the same",
        "whisper": "Scores use Whisper's normaliser",
        "none": "Scores count case and punctuation",
        "custom": "Scores use a normaliser that was given as a function",
    }.get(name, "Scores ignore case and punctuation")
    own = (
        f", and take {count(scores.replacements, 'pair')} of spellings as equal"
        if scores.replacements
        else ""
    )
    return f"{forgiven} (normaliser {name}, version {version}){own}."


def of_steering(other_model: str, unsteered: Sequence[str]) -> str:
    flags = listed([flag(name) for name in unsteered])
    return (
        f"{other_model} cannot obey {flags}, so it is scored without {'them' if unsteered[1:] else 'that'}."
    )
