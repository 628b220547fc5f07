"""Which column is which: by the user's options, then by name, then by content."""

from collections.abc import Callable, Sequence

from eartune.data.request import Request
from eartune.data.tables.columns.choice import Choice, holds_splits
from eartune.data.tables.columns.classifier import for_classifier
from eartune.data.tables.columns.speech import find_audio, for_scoring, for_speech
from eartune.data.tables.table import Row, Table


def find_columns(
    table: Table, sample: Sequence[Row], request: Request, gives_audio: Callable[[str, str | None], bool]
) -> dict[str, str]:
    """Role -> column. `gives_audio(column, rate_column)` says whether its recordings are really there."""
    choice = Choice(table, sample, request)
    choice.take("split", choice.by_name("split", holds_splits))
    if request.scored:
        for_scoring(choice)
    elif request.modality != "text" and find_audio(choice, gives_audio):
        for_speech(choice)
    else:
        for_classifier(choice)
    return {role: column.name for role, column in choice.roles.items()}
