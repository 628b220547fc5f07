"""`eartune transcribe`."""

import sys
from typing import Annotated

import typer

from eartune.cli import options, terminal
from eartune.errors import OptionError
from eartune.options import DecodeOptions, LoadOptions
from eartune.results.transcribe import Transcript


def command(
    model: options.ModelArgument,
    audio: Annotated[
        list[str], typer.Argument(help="Audio or video files of any length, or folders of them.")
    ],
    format: Annotated[str, typer.Option(help="txt, or subtitles: srt or vtt.")] = "txt",
    words: Annotated[bool, typer.Option("--words", help="Give each word's times and confidence.")] = False,
    out: Annotated[str | None, typer.Option(help="Write a file for each recording into this folder.")] = None,
    language: options.Language = None,
    task: options.Task = None,
    beams: options.Beams = None,
    window: options.Window = None,
    batch_size: options.BatchSize = None,
    tokenizer: options.Tokenizer = None,
    device: options.Device = None,
    precision: options.Precision = None,
    trust_remote_code: options.TrustRemoteCode = False,
    json: options.Json = False,
) -> None:
    """Turn audio or video of any length into text or subtitles."""
    from eartune.inference.recordings import recordings_of
    from eartune.jobs.transcribe import FORMATS, each_transcript

    decoding = DecodeOptions(
        language, task, 1 if beams is None else beams, window=window, batch_size=batch_size, words=words
    )
    loading = LoadOptions(device, precision, trust_remote_code=trust_remote_code, tokenizer=tokenizer)
    recordings = recordings_of(audio, None)
    several = len(recordings) > 1
    if several and format in ("srt", "vtt") and out is None:
        raise OptionError(f"Subtitles for {len(recordings)} recordings need a file each. Add --out FOLDER.")
    failures = 0
    for transcript in each_transcript(model, recordings, format, out, decoding, loading):
        failures += transcript.error is not None
        if json:
            terminal.show_json(transcript.to_json())
        elif transcript.error is None:
            if transcript.path:
                terminal.show(str(transcript.path))
            elif format != "txt":
                print(terminal.printable(FORMATS[format](transcript)), end="")
            else:
                terminal.show(f"{transcript.audio}: {transcript.text}" if several else transcript.text)
            if words and (format == "txt" or transcript.path):
                _show_words(transcript)
        sys.stdout.flush()
    if failures:
        terminal.show_error(f"{failures} of {len(recordings)} recordings could not be read.")
        raise typer.Exit(1)


def _show_words(transcript: Transcript) -> None:
    for word in transcript.words or ():
        terminal.show(f"{word.start:9.2f} {word.end:9.2f}  {word.confidence:4.0%}  {word.word}")
