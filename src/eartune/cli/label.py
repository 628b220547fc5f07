"""`eartune label`."""

import shlex
from typing import Annotated, Any

import typer

from eartune.cli import flags, terminal
from eartune.report.wording import count, duration


def command(
    model: flags.ModelArgument,
    audio: Annotated[
        list[str], typer.Argument(help="Audio or video files of any length, or folders or tables of them.")
    ],
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Turn recordings with no transcripts into model-labelled training rows."""
    from eartune.jobs.label import label

    result = label(model, audio, **keywords)
    if json:
        terminal.show_json(result.to_json())
    else:
        rows = count(result.rows, "model-labelled row")
        terminal.show(f"{result.manifest}: {rows}, {duration(result.seconds)}")
        if result.doubtful:
            aside = f"{result.doubtful:,} set aside for review, {duration(result.doubtful_seconds)}"
            terminal.show(f"{result.review}: {aside}")
        for reason, number in result.reasons.items():
            terminal.show(f"{number:8,}  {reason}")
        if result.rows:
            terminal.show(f"Next: eartune train {shlex.quote(str(result.manifest))} --out runs/mine")
    if result.unreadable:
        terminal.show_error(f"{count(len(result.unreadable), 'recording')} could not be read.")
    if result.unreadable or not result.rows:
        raise typer.Exit(1)
