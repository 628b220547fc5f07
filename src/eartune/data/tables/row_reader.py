"""From a table's rows to examples."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from eartune.data.corpus import Corpus
from eartune.data.example import Example, Label, Problem
from eartune.data.request import Request
from eartune.data.tables import names
from eartune.data.tables.columns import find_columns
from eartune.data.tables.paths import PathFinder
from eartune.data.tables.recordings import Recordings
from eartune.data.tables.table import SAMPLE_ROWS, Row, Table, shown
from eartune.data.tables.values import as_label, as_text, as_token_ids, composed, is_blank
from eartune.errors import DataError, RowError

# Rows of a Python object may each hold a recording, so fewer of them are held to find the columns.
_SAMPLE_IN_MEMORY = 32
_OPTIONAL_ROLES = (
    *("speaker", "language", "task", "labelled_by", "pair", "label"),
    *("start", "end", "duration", "rate"),
)
_MISSING_FIX = "Fill it in. pandas turns empty cells, NA and null into NaN unless keep_default_na=False."


def read_table(table: Table, request: Request, layout: str = "table") -> Corpus:
    """The rows of the wanted split."""
    reader = RowReader(table, request)
    found: dict[str, list[Example | Problem]] = {}
    for line, row in table.rows:
        found.setdefault(reader.split_of(row), []).append(reader.convert(line, row))
    outcomes = found.pop("", [])
    if found:
        unplaced = RowError("missing_split", "The row belongs to no split.", "Fill it in, or delete it.")
        outcomes = [Problem.of(unplaced, table.name, outcome.line) for outcome in outcomes]
        outcomes += chain.from_iterable(found[name] for name in table.choose(found, request))
    return reader.gathered(outcomes, layout)


class RowReader:
    """Finds the columns from the first rows, and then reads any number of them."""

    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request = table, request
        rows = _sample(table)
        self.columns: dict[str, str] = {}
        self._recordings = Recordings(table, self.columns, PathFinder(table.path, request.options.audio_root))

        def gives_audio(column: str, rate: str | None) -> bool:
            return any(self._recordings.is_present(row, column, rate) for row in rows[:20])

        self.columns |= find_columns(table, rows, request, gives_audio)
        self.is_speech = "audio" in self.columns or "processed_audio" in self.columns
        self._known = {name for row in rows for name in row}
        if self.is_speech and not request.scored:
            self._recordings.calibrate(rows)

    def gathered(self, outcomes: Sequence[Example | Problem], layout: str) -> Corpus:
        """With the problems that the table has met since the last call."""
        corpus = Corpus.of(self.table.name, [*self.table.problems, *outcomes], layout)
        self.table.problems.clear()
        corpus.problems.sort(key=lambda problem: problem.line)
        return replace(
            corpus, columns=self._shown_columns(), split=self.table.split, splits=self.table.splits
        )

    def split_of(self, row: Row) -> str:
        name = row.get(self.columns.get("split", ""))
        return name.strip() if isinstance(name, str) else ""

    def convert(self, line: int, row: Row) -> Example | Problem:
        if not self._known.issuperset(row):
            self._learn(row)
        try:
            return self._speech(line, row) if self.is_speech or self.request.scored else self._text(line, row)
        except RowError as error:
            return Problem.of(error, self.table.name, line)

    def _learn(self, row: Row) -> None:
        """In JSON Lines and dicts, a key such as `offset` may first appear far down."""
        for name in row.keys() - self._known:
            role = names.meaning(name)[0]
            if role in _OPTIONAL_ROLES and name.lower() != "length":
                self.columns.setdefault(role, name)
        self._known.update(row)

    def _speech(self, line: int, row: Row) -> Example:
        text, label_ids = as_text(self._cell(row, "text"), "transcript"), None
        if text is None and not is_blank(ids := self._cell(row, "label_ids")):
            label_ids = as_token_ids(ids, row.get("labels_attention_mask", row.get("decoder_attention_mask")))
        elif text is None and self.request.need_target:
            raise self._missing("missing_text", "transcript")
        if text and not self.request.scored:  # raw scores are of the text exactly as given
            text = composed(text)
        audio = seconds = label = None
        try:
            audio, seconds = self._recordings.read(line, row)
        except RowError:
            if not self.request.scored:
                raise
        if "label" in self.columns:
            with suppress(RowError):  # beside audio, a label is only shown, so an odd one is no fault
                label = self._label(row)
        speaker, language, task = self._word(row, "speaker"), self._word(row, "language"), self._task(row)
        pair, file = self._word(row, "pair") if self.request.scored else None, self.table.name
        labeller = self._word(row, "labelled_by")
        return Example(
            text or "", audio, seconds, speaker, language, task, label, pair, label_ids, file, line, labeller
        )

    def _text(self, line: int, row: Row) -> Example:
        text, label = as_text(self._cell(row, "text")), self._label(row)
        if text is None or (not text and self.request.need_target):
            raise self._missing("missing_text", "text")
        if label is None and self.request.need_target:
            raise self._missing("missing_label", "label")
        pair = as_text(self._cell(row, "pair"), "second text") or None
        return Example(
            text, speaker=self._word(row, "speaker"), label=label, pair=pair, file=self.table.name, line=line
        )

    def _cell(self, row: Row, role: str) -> object:
        return row.get(self.columns[role]) if role in self.columns else None

    def _word(self, row: Row, role: str) -> str | None:
        word = as_text(row.get(self.columns[role]), role) if role in self.columns else None
        return sys.intern(composed(str(word))) if word else None  # a million rows share a few speakers

    def _task(self, row: Row) -> str | None:
        task = self._word(row, "task")
        if task is not None and task.lower() not in names.TASKS:
            raise RowError("bad_task", f"The task is {shown(task)}.", "Write transcribe or translate.")
        return task and names.TASKS[task.lower()]

    def _label(self, row: Row) -> Label | None:
        return as_label(self._cell(row, "label"), self.table.label_names.get(self.columns.get("label", "")))

    def _missing(self, kind: str, what: str) -> RowError:
        fix = _MISSING_FIX if self.table.path is None else "Fill it in, or delete the row."
        return RowError(kind, f"The row has no {what}.", fix)

    def _shown_columns(self) -> dict[str, str]:
        columns = dict(self.columns)
        if processed := columns.pop("processed_audio", None):
            columns.setdefault("audio", processed)
        if self._recordings.already_cut:
            columns = {role: name for role, name in columns.items() if role not in ("start", "end")}
        order = ("audio", "text", "pair", "label")
        return {role: columns[role] for role in order if role in columns} | columns


def with_one_label_type(examples: list[Example]) -> list[Example]:
    """Where 1 and "1" meet, as a spreadsheet's cells or two sources may have them, both become text."""
    if {type(example.label) for example in examples} >= {int, str}:
        return [replace(e, label=str(e.label)) if isinstance(e.label, int) else e for e in examples]
    return examples


def _sample(table: Table) -> list[Row]:
    """The first rows, which the table then still gives."""
    light = table.path is not None and table.fetch is None
    sample = list(islice(table.rows, SAMPLE_ROWS if light else _SAMPLE_IN_MEMORY))
    if not sample and table.problems:
        raise DataError(f"{table.problems[0]} No row could be read.")
    if not sample:
        raise DataError(f"{table.name} has no rows.")
    table.rows = chain(iter(sample), table.rows)  # an iterator lets go of its list at the end
    return [row for _, row in sample]
