"""The one record that every layout becomes, and what can be wrong with it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from eartune.audio.clip import Clip
from eartune.errors import RowError
from eartune.options import Seconds

Label: TypeAlias = str | int
Severity: TypeAlias = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Example:
    text: str = ""
    audio: Clip | None = None  # None for a text classifier's row
    seconds: Seconds | None = None  # as stated by the manifest, and as measured once audited
    speaker: str | None = None
    language: str | None = None
    task: str | None = None
    label: Label | None = None
    pair: str | None = None  # the second text of a pair
    label_ids: tuple[int, ...] | None = None  # a processed row's `labels`, where it has no text
    file: str = ""  # the manifest, or a word for the Python object
    line: int = 0  # counted from 1
    labelled_by: str | None = None  # the model that wrote `text`; None for a real transcript

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str  # a stable snake_case name, such as "missing_audio"
    severity: Severity
    file: str
    line: int
    message: str  # what is wrong
    fix: str = ""  # how to mend it

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}  {self.message} {self.fix}".strip()

    @classmethod
    def of(cls, error: RowError, file: str, line: int) -> "Problem":
        return cls(error.kind, "error", file, line, error.message, error.fix)

    @classmethod
    def error(cls, example: Example, kind: str, message: str, fix: str = "") -> "Problem":
        return cls(kind, "error", example.file, example.line, message, fix)

    @classmethod
    def warning(cls, example: Example, kind: str, message: str, fix: str = "") -> "Problem":
        return cls(kind, "warning", example.file, example.line, message, fix)
