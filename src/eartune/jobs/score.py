"""Score any system's transcripts. No model is loaded and no audio is read."""

import os
from collections.abc import Iterable, Mapping, Set, Sized
from itertools import islice
from typing import Any

from eartune.data import read as reading
from eartune.data.example import Problem
from eartune.data.objects import is_a
from eartune.errors import BadRowsError, DataError, RowError
from eartune.inference.scoring_rules import scoring_rules
from eartune.options import Data, DataOptions, takes_options
from eartune.results.scores import ScoredRows
from eartune.scoring.counting import Transcribed, require_scorable
from eartune.scoring.speech import row_figures, score_speech, written_in


@takes_options("score")
def score(data: Data, hypotheses: str | Iterable[str] | None = None, **keywords: Any) -> ScoredRows:
    """WER and CER of rows with `text` and `hypothesis`, or of references against `hypotheses`.

    Those two are each a text, a list or column of texts, or a dict of them by id.
    """
    rules, language = scoring_rules(keywords), keywords.get("language")
    table = data if hypotheses is None else _paired(data, hypotheses)
    rows = reading.read_scored(table, DataOptions.from_keywords(keywords))
    if not rows:
        raise DataError("There are no rows to score. Give a table with `text` and `hypothesis` columns.")
    classes = {str(row.label) for row, _ in rows if row.label is not None} - {row.text for row, _ in rows}
    if all(hypothesis in classes for _, hypothesis in rows):
        raise DataError(
            f"The hypotheses in {rows[0][0].file} are class labels, and `score` compares transcripts. "
            "`eartune evaluate` scores a classifier."
        )
    transcribed = []
    for row, hypothesis in rows:
        try:
            require_scorable(row.text, "text")
            require_scorable(hypothesis, "hypothesis")
        except RowError as error:
            raise BadRowsError(str(Problem.of(error, row.file, row.line))) from None
        own = written_in(row.language or language, row.task)
        transcribed.append(Transcribed(row.text, hypothesis, row.speaker, own, row.labelled_by))
    scores, tally = score_speech(transcribed, rules=rules)
    records = [
        {
            "file": row.file,
            "line": row.line,
            "text": row.text,
            "hypothesis": hypothesis,
            "speaker": row.speaker,
        }
        | {"language": transcribed[place].language, **row_figures(tally, place)}
        for place, (row, hypothesis) in enumerate(rows)
    ]
    return ScoredRows(**vars(scores), _rows=records)


def _paired(references: object, hypotheses: object) -> list[dict[str, object]]:
    if isinstance(references, Mapping) and isinstance(hypotheses, Mapping):
        if unpaired := references.keys() ^ hypotheses.keys():
            raise DataError(
                f"{len(unpaired):,} id(s), such as {min(unpaired, key=str)!r}, have only a reference or only a "
                'hypothesis. Give both the same ids, with "" for no output.'
            )
        references, hypotheses = list(references.values()), [hypotheses[key] for key in references]
    texts, heard = _texts(references, "references"), _texts(hypotheses, "hypotheses")
    if len(texts) != len(heard):
        raise DataError(
            f"There are {len(texts):,} references and {len(heard):,} hypotheses. Give one for each, in the same "
            'order, with "" for no output.'
        )
    return [{"text": text, "hypothesis": hypothesis} for text, hypothesis in zip(texts, heard, strict=True)]


def _texts(given: object, name: str) -> list[object]:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and "." in given and os.path.isfile(given)):  # noqa: PTH113
        raise DataError(
            f"The {name} are the file {given}. Give its lines as a list, or give `score` one table with `text` "
            "and `hypothesis` columns."
        )
    if isinstance(given, str):
        return [given]
    is_frame = is_a(given, "pandas", "DataFrame") or is_a(given, "polars", "DataFrame")
    if is_frame or isinstance(given, Mapping | Set | bytes) or not isinstance(given, Iterable):
        raise DataError(f"The {name} are a {type(given).__name__}. Give a list of texts, or one column.")
    if isinstance(given, Sized):
        return list(given)
    if len(texts := list(islice(given, reading.MAX_DRAINED_ROWS + 1))) > reading.MAX_DRAINED_ROWS:
        raise DataError(
            f"The {name} have not ended after {reading.MAX_DRAINED_ROWS:,} rows. Take a part, with itertools.islice."
        )
    return texts
