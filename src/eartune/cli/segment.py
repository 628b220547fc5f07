"""`eartune segment`."""

import shlex
from typing import Annotated, Any

import typer

from eartune.cli import flags, terminal
from eartune.report.wording import count


def command(
    audio: Annotated[str, typer.Argument(help="A long audio or video file.")],
    transcript: Annotated[
        str, typer.Argument(help="Its subtitles, TextGrid or ELAN file, or its untimed text.")
    ],
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Turn a long recording and its text into training rows."""
    from eartune.jobs.segment import segment

    result = segment(audio, transcript, **keywords)
    if json:
        terminal.show_json(result.to_json())
    else:
        terminal.show(
            f"{result.manifest}: {count(result.rows, 'row')}, {result.seconds / 60:.1f} minutes, "
            f"{result.kept_words} of {result.words} words"
        )
        if result.doubtful:
            terminal.show(f"{result.review}: {result.doubtful} set aside for review")
        if result.rows:
            terminal.show(f"Next: eartune train {shlex.quote(str(result.manifest))} --out runs/mine")
    if not result.rows:
        raise typer.Exit(1)
