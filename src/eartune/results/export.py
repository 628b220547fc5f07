"""An export, and the proof that it says what its source says. Rates are fractions."""

from dataclasses import dataclass
from typing import Any

from eartune.errors import ExportError
from eartune.results.record import Record

ERROR_NAMES = {
    "wer": "WER",
    "cer": "CER",
    "macro_f1_error": "1 - macro-F1",
    "changed": "labels changed",  # for texts that have no label, where the source's answers stand in
}


@dataclass(frozen=True)
class DifferentRow:
    file: str
    line: int
    source: str
    export: str


@dataclass(frozen=True)
class StockTrial:
    """In the library that people run the format with, by itself."""

    settings: dict[str, Any]  # as in the export's file of settings
    rows: int
    source_error: float  # on the same rows
    error: float
    passed: bool
    long_words: int | None = None  # that it wrote for the long recording, which it was given whole


@dataclass(frozen=True)
class LongTrial:
    seconds: float
    words: int  # that the source wrote for the same speech in clips
    source_words: int
    export_words: int


@dataclass(frozen=True)
class Verification(Record):
    data: str
    rows: int
    identical: int
    metric: str  # a key of ERROR_NAMES
    source_error: float
    export_error: float
    source_seconds: float
    export_seconds: float
    logit_difference: float | None  # relative to the spread of the source's logits; None if not finite
    passed: bool
    failures: tuple[str, ...] = ()
    differences: tuple[DifferentRow, ...] = ()
    faster_whisper: tuple[StockTrial, ...] = ()  # `stock`, if that is faster-whisper
    long: LongTrial | None = None  # None for a model of text
    client: str | None = None  # the library that people run the format with
    stock: tuple[StockTrial, ...] = ()  # in the order tried, up to the first that passed
    over_token_limit: int | None = None  # Whisper: rows that need more tokens than `client` writes by default


@dataclass(frozen=True)
class Export(Record):
    path: str | None  # None only inside an error: nothing is left of an export that fails
    format: str
    int8: bool
    bytes: int
    verified: Verification


class MismatchError(ExportError):
    """The export ran, and did not say what its source says."""

    def __init__(self, message: str, result: Export | None = None) -> None:
        super().__init__(message)
        self.result = result
