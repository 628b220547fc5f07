"""Subtitles as they are shown."""

from dataclasses import replace
from pathlib import Path

from eartune.data.tables.values import composed
from eartune.data.textfile import read_text
from eartune.data.timed import Cue
from eartune.data.timed.subtitles import captions_in
from eartune.options import PathLike


def read_cues(path: PathLike, encoding: str | None = None) -> list[Cue]:
    cues = captions_in(Path(path), read_text(path, encoding))
    return [replace(cue, text=composed(" ".join(cue.text.split()))) for cue in cues]
