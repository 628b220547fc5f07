"""How rows and recordings are read. `None` means that eartune chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from eartune.options.declaration import Option, Options
from eartune.options.shared import READING, READING_JOBS, SPEECH_JOBS, TRAINING
from eartune.options.values import PathLike


@dataclass(frozen=True, kw_only=True)
class MarkerOptions(Options, jobs=("check", "train", "segment"), section=TRAINING):
    keep_markers: Annotated[
        bool, Option("Teach markers such as [noise] and subtitles' sound descriptions.", in_older_runs=True)
    ] = False


@dataclass(frozen=True)
class DataOptions(MarkerOptions, jobs=READING_JOBS, section=READING):
    audio_column: Annotated[str | None, Option("The column of audio paths.", "COLUMN")] = None
    text_column: Annotated[str | None, Option("The column of transcripts or texts.", "COLUMN")] = None
    label_column: Annotated[str | None, Option("The column of class labels.", "COLUMN")] = None
    speaker_column: Annotated[str | None, Option("The column of speakers.", "COLUMN")] = None
    pair_column: Annotated[str | None, Option("The column of second texts, for text pairs.", "COLUMN")] = None
    audio_root: Annotated[PathLike | None, Option("The folder that audio paths start from.", "DIR")] = None
    split: Annotated[str | None, Option("Which of a corpus's own splits to read.", "NAME")] = None
    delimiter: Annotated[str | None, Option("The separator between cells.", "CHARACTER")] = None
    encoding: Annotated[
        str | None, Option("The text encoding, such as cp1252.", "NAME", (*READING_JOBS, "segment"))
    ] = None
    tier: Annotated[
        str | Sequence[str] | None,
        Option(
            "The tiers of a TextGrid or ELAN file to read; * stands for any text.",
            "NAME",
            ("check", "train", "evaluate", "export", "segment"),
            repeatable=True,
        ),
    ] = None
    channel: Annotated[
        int | str | None,
        Option(
            "Hear one channel, counted from 0, or each apart.", "N|each", (*SPEECH_JOBS, "segment", "export")
        ),
    ] = None
