"""Assessments made from given texts, with no model."""

from eartune.data.example import Example
from eartune.families.predictor import Traits
from eartune.inference.assess import assessment_of
from eartune.prediction import Prediction, Word


def heard(text, confidence=0.9):
    return Prediction(text, tuple(Word(word, confidence) for word in text.split()))


def transcribed(texts, hypotheses, language=None, speakers=None, clips=None):
    """Each hypothesis is a text or a `Prediction`."""
    examples = [
        Example(
            text=text,
            audio=clips[row % len(clips)] if clips else None,
            seconds=1.0 + row % 7,
            speaker=speakers[row % len(speakers)] if speakers else None,
            file="rows.csv",
            line=row + 2,
        )
        for row, text in enumerate(texts)
    ]
    predictions = [heard(each) if isinstance(each, str) else each for each in hypotheses]
    return assessment_of(Traits("any", "speech", language=language), examples, predictions)


def classified(labels, guesses, classes, confidences=None):
    examples = [
        Example(text=f"text {row}", label=label, file="rows.csv", line=row + 2)
        for row, label in enumerate(labels)
    ]
    predictions = [
        Prediction(
            probabilities=tuple(
                sure if name == guess else (1 - sure) / (len(classes) - 1) for name in classes
            )
        )
        for guess, sure in zip(guesses, confidences or [0.9] * len(guesses), strict=True)
    ]
    return assessment_of(Traits("classifier", "text", labels=tuple(classes)), examples, predictions)
