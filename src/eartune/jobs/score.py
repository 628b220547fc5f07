"""Score any system's transcripts. No model is loaded and no audio is read."""

from typing import Any

from eartune.data.read import read_scored
from eartune.errors import DataError
from eartune.options import Data, DataOptions, takes_options
from eartune.results.scores import SpeechScores
from eartune.scoring.speech import Transcribed, score_speech, written_in


@takes_options("score")
def score(data: Data, **keywords: Any) -> SpeechScores:
    """WER and CER of rows with `text` and `hypothesis`."""
    rows, language = read_scored(data, DataOptions.from_keywords(keywords)), keywords.get("language")
    if not rows:
        raise DataError("There are no rows to score. Give a table with `text` and `hypothesis` columns.")
    classes = {str(row.label) for row, _ in rows if row.label is not None} - {row.text for row, _ in rows}
    if all(hypothesis in classes for _, hypothesis in rows):
        raise DataError(
            f"The hypotheses in {rows[0][0].file} are class labels, and `score` compares transcripts. "
            "`eartune evaluate` scores a classifier."
        )
    scores, _ = score_speech(
        [
            Transcribed(
                row.text,
                hypothesis,
                row.speaker,
                written_in(row.language or language, row.task),
                row.labelled_by,
            )
            for row, hypothesis in rows
        ]
    )
    return scores
