"""`eartune transcribe`."""

import sys
from typing import Annotated, Any

import typer

from eartune.cli import flags, terminal
from eartune.errors import OptionError
from eartune.results.transcribe import Transcript, label_of


def command(
    model: flags.ModelArgument,
    audio: Annotated[
        list[str], typer.Argument(help="Audio or video files of any length, or folders of them.")
    ],
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Turn audio or video of any length into text or subtitles."""
    from eartune.jobs.transcribe import transcribe

    transcripts = transcribe(model, audio, stream=True, **keywords)
    format, several, failures = keywords["format"], len(transcripts) > 1, 0
    if several and format != "txt" and "out" not in keywords:
        raise OptionError(f"Subtitles for {len(transcripts)} recordings need a file each. Add --out FOLDER.")
    for transcript in transcripts:
        failures += transcript.error is not None
        if json:
            terminal.show_json(transcript.to_json())
        elif transcript.error is None:
            if transcript.path:
                terminal.show(str(transcript.path))
            elif format != "txt":
                print(terminal.printable(transcript._formatted(format)), end="")
            else:
                for turn in transcript._formatted(format).split("\n")[:-1]:
                    terminal.show(f"{transcript.audio}: {turn}" if several else turn)
            if "words" in keywords and (format == "txt" or transcript.path):
                _show_words(transcript)
        sys.stdout.flush()
    if failures:
        terminal.show_error(f"{failures} of {len(transcripts)} recordings could not be read.")
        raise typer.Exit(1)


def _show_words(transcript: Transcript) -> None:
    for word in transcript.words or ():
        terminal.show(
            f"{word.start:9.2f} {word.end:9.2f}  {word.confidence:4.0%}  {label_of(word.channel)}{word.word}"
        )
