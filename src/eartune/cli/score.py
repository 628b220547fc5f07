"""`eartune score`."""

from typing import Annotated, Any

import typer

from eartune.cli import flags, summary, terminal


def command(
    data: Annotated[str, typer.Argument(metavar="FILE", help="A table with text and hypothesis columns.")],
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Score any system's transcripts against your text: WER and CER, with intervals."""
    from eartune.jobs.score import score

    scores = score(data, **keywords)
    if json:
        terminal.show_json(scores.to_json())
    else:
        summary.show_change(data, None, scores, None)
        summary.show_details(scores)
        summary.show_languages(None, scores)
