"""From a table's rows to examples."""

import re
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
from eartune.data.tables.columns.content import Column
from eartune.data.tables.columns.unused import unused_columns
from eartune.data.tables.paths import PathFinder
from eartune.data.tables.recordings import Recordings
from eartune.data.tables.table import SAMPLE_ROWS, Row, Table, shown
from eartune.data.tables.text_files import TextFiles
from eartune.data.tables.values import as_label, as_text, as_token_ids, composed, is_blank, scalar
from eartune.errors import DataError, RowError

# Rows of a Python object may each hold a recording, so fewer of them are held to find the columns.
_SAMPLE_IN_MEMORY = 32
_OPTIONAL_ROLES = (
    *("speaker", "language", "target_language", "task", "labelled_by", "pair", "label", "text_file"),
    *("start", "end", "duration", "rate", "channel"),
)
_NAMED_ROLES = (
    "speaker",
    "language",
    "target_language",
    "task",
    "split",
    "channel",
    "text",
)  # if a ClassLabel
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
        _name_classes(table, request)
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
            table.problems += unused_columns(
                table.name, (Column(n, rows) for n in sorted(self._known)), self.columns
            )
        self._files = TextFiles(table, request)
        self._in_files = {
            role
            for role in ("text", "hypothesis")
            if self._files.are_named_by(
                [self._cell(row, role) for row in rows], must_exist=not self.is_speech
            )
        }

    def gathered(self, outcomes: Sequence[Example | Problem], layout: str) -> Corpus:
        """With the problems that the table has met since the last call."""
        corpus = Corpus.of(self.table.name, [*self.table.problems, *outcomes], layout)
        self.table.problems.clear()
        if self._recordings.has_offsets and not self.request.scored:
            corpus.examples = list(map(self._recordings.from_the_beginning, corpus.examples))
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

    def text(self, row: Row, role: str, what: str) -> str | None:
        """The cell's text, or that of the file that it names."""
        text = as_text(self._cell(row, role), what)
        if role == "text" and not text and (file := as_text(self._cell(row, "text_file"), "path")):
            return self._files.text_of(file)
        return self._files.text_of(text) if text and role in self._in_files else text

    def _learn(self, row: Row) -> None:
        """In JSON Lines and dicts, a key such as `offset` may first appear far down."""
        for name in row.keys() - self._known:
            role = names.meaning(name)[0]
            is_text = name == "text" and "text_file" in self.columns
            if role and (role in _OPTIONAL_ROLES or is_text) and name.lower() != "length":
                self.columns.setdefault(role, name)
            elif self.is_speech and not self.request.scored:
                self.table.problems += unused_columns(self.table.name, [Column(name, [row])], self.columns)
        self._known.update(row)

    def _speech(self, line: int, row: Row) -> Example:
        text, label_ids = self.text(row, "text", "transcript"), None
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
        text, label = self.text(row, "text", "text"), self._label(row)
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
        target = self._word(row, "target_language")
        if (
            target
            and (source := self._word(row, "language"))
            and _base_language(source) != _base_language(target)
        ):
            if _base_language(target) != "en" and not self.request.scored:
                message = f"The row translates into {shown(target)}, and models are taught to translate into English."
                raise RowError(
                    "bad_task", message, "To teach its text as a transcript, delete the target language."
                )
            return "translate"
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
        if file := columns.pop("text_file", None):
            columns.setdefault("text", file)
        if self._recordings.already_cut:
            columns = {role: name for role, name in columns.items() if role not in ("start", "end")}
        order = ("audio", "text", "pair", "label")
        return {role: columns[role] for role in order if role in columns} | columns


def with_one_label_type(examples: list[Example]) -> list[Example]:
    """Where 1 and "1" meet, as a spreadsheet's cells or two sources may have them, both become text."""
    if {type(example.label) for example in examples} >= {int, str}:
        return [replace(e, label=str(e.label)) if isinstance(e.label, int) else e for e in examples]
    return examples


def _base_language(name: str) -> str:
    code = re.split(r"[-_]", name.lower())[0]
    return "en" if code in ("eng", "english") else code


def _name_classes(table: Table, request: Request) -> None:
    """`datasets` stores a `ClassLabel` as numbers, be it a label or a language."""
    given = {name for role, name in request.named_columns.items() if role != "label"}
    classes = {
        column: words
        for column, words in table.label_names.items()
        if (column in given or names.meaning(column)[0] in _NAMED_ROLES)
        and column != request.options.label_column
    }

    def named(row: Row) -> Row:
        numbers = {column: number for column in classes if type(number := scalar(row.get(column))) is int}
        return {**row, **{c: classes[c][n] if 0 <= n < len(classes[c]) else None for c, n in numbers.items()}}

    if classes:
        table.rows = ((line, named(row)) for line, row in table.rows)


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
