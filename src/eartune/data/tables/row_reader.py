"""From a table's rows to examples."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from eartune.audio.clip import Clip
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Label, Problem
from eartune.data.request import Request
from eartune.data.tables import names, splits
from eartune.data.tables.columns import find_columns
from eartune.data.tables.paths import PathFinder
from eartune.data.tables.recordings import Recordings
from eartune.data.tables.table import SAMPLE_ROWS, Row, RowError, Rows, Table, shown
from eartune.data.tables.values import as_label, as_text, as_token_ids, composed, is_blank
from eartune.errors import DataError
from eartune.options import Seconds

# Rows of a Python object may each hold a recording, so fewer of them are held to find the columns.
_SAMPLE_IN_MEMORY = 32
_OPTIONAL_ROLES = ("speaker", "language", "task", "start", "end", "duration", "rate", "pair", "label")
_MISSING_FIX = "Fill it in. pandas turns empty cells, NA and null into NaN unless keep_default_na=False."


def read_table(table: Table, request: Request, layout: str = "table") -> Corpus:
    reader = RowReader(table, request)
    return reader.corpus(reader.rows, layout)


class RowReader:
    """Finds the columns from the first rows, and then reads any number of them."""

    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request = table, request
        sample = _sample(table)
        self.rows: Rows = chain(_released(sample), table.rows)
        rows = [row for _, row in sample]
        self.columns: dict[str, str] = {}
        self._recordings = Recordings(table, self.columns, PathFinder(table.path, request.options.audio_root))

        def gives_audio(column: str, rate: str | None) -> bool:
            return any(self._recordings.is_present(row, column, rate) for row in rows[:20])

        self.columns |= find_columns(table, rows, request, gives_audio)
        self.is_speech = "audio" in self.columns or "processed_audio" in self.columns
        self._known = {name for row in rows for name in row}
        if self.is_speech and not request.scored:
            self._recordings.calibrate(rows)

    def corpus(self, rows: Rows, layout: str) -> Corpus:
        """The rows of the wanted split."""
        found: dict[str, list[Example | Problem]] = {}
        for line, row in rows:
            found.setdefault(self.split_of(row), []).append(self.convert(line, row))
        table, chosen, available = self.table, self.table.split, self.table.splits
        outcomes = found.pop("", [])
        if found:
            picked = splits.choose(table.name, found, self.request)
            chosen, available = "+".join(picked), splits.roles_among(found)
            unplaced = RowError("missing_split", "The row belongs to no split.", "Fill it in, or delete it.")
            outcomes = [unplaced.at(table.name, outcome.line) for outcome in outcomes]
            outcomes += chain.from_iterable(found[name] for name in picked)
        corpus = self.gathered(outcomes, layout)
        corpus.split, corpus.splits = chosen, available
        return corpus

    def gathered(self, outcomes: Sequence[Example | Problem], layout: str) -> Corpus:
        """With the problems that the table has met since the last call."""
        problems = [*self.table.problems, *(found for found in outcomes if isinstance(found, Problem))]
        self.table.problems.clear()
        examples = [found for found in outcomes if isinstance(found, Example)]
        problems.sort(key=lambda problem: problem.line)
        return Corpus(self.table.name, examples, problems, layout, self._shown_columns())

    def split_of(self, row: Row) -> str:
        name = row.get(self.columns.get("split", ""))
        return name.strip() if isinstance(name, str) else ""

    def convert(self, line: int, row: Row) -> Example | Problem:
        if not self._known.issuperset(row):
            self._learn(row)
        try:
            return self._speech(line, row) if self.is_speech or self.request.scored else self._text(line, row)
        except RowError as error:
            return error.at(self.table.name, line)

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
            raise RowError("missing_text", "The row has no transcript.", self._missing_fix())
        if text and not self.request.scored:  # raw scores are of the text exactly as given
            text = composed(text)
        audio, seconds = self._audio(line, row)
        return Example(
            text or "",
            audio,
            seconds,
            self._word(row, "speaker"),
            self._word(row, "language"),
            self._task(row),
            self._spare_label(row),
            self._word(row, "pair") if self.request.scored else None,
            label_ids,
            self.table.name,
            line,
        )

    def _audio(self, line: int, row: Row) -> tuple[Clip | None, Seconds | None]:
        try:
            return self._recordings.read(line, row)
        except RowError:
            if self.request.scored:
                return None, None
            raise

    def _text(self, line: int, row: Row) -> Example:
        text, label = as_text(self._cell(row, "text")), self._label(row)
        if text is None or (not text and self.request.need_target):
            raise RowError("missing_text", "The row has no text.", self._missing_fix())
        if label is None and self.request.need_target:
            raise RowError("missing_label", "The row has no label.", self._missing_fix())
        pair = as_text(self._cell(row, "pair"), "second text") or None
        return Example(
            text, speaker=self._word(row, "speaker"), label=label, pair=pair, file=self.table.name, line=line
        )

    def _cell(self, row: Row, role: str) -> object:
        return row.get(self.columns[role]) if role in self.columns else None

    def _word(self, row: Row, role: str) -> str | None:
        if role not in self.columns:
            return None
        word = as_text(row.get(self.columns[role]), role)
        return sys.intern(composed(str(word))) if word else None  # a million rows share a few speakers

    def _task(self, row: Row) -> str | None:
        task = self._word(row, "task")
        if task is not None and task.lower() not in names.TASKS:
            raise RowError("bad_task", f"The task is {shown(task)}.", "Write transcribe or translate.")
        return task and names.TASKS[task.lower()]

    def _label(self, row: Row) -> Label | None:
        if "label" not in self.columns:
            return None
        return as_label(self._cell(row, "label"), self.table.label_names.get(self.columns["label"]))

    def _spare_label(self, row: Row) -> Label | None:
        """Beside audio, a label is only shown, so an odd one is no fault."""
        try:
            return self._label(row)
        except RowError:
            return None

    def _missing_fix(self) -> str:
        return _MISSING_FIX if self.table.path is None else "Fill it in, or delete the row."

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


def _sample(table: Table) -> list[tuple[int, Row]]:
    light = table.path is not None and table.fetch is None
    sample = list(islice(table.rows, SAMPLE_ROWS if light else _SAMPLE_IN_MEMORY))
    if not sample and table.problems:
        first = table.problems[0]
        raise DataError(f"{first.file}:{first.line}  {first.message} {first.fix} No row could be read.")
    if not sample:
        raise DataError(f"{table.name} has no rows.")
    return sample


def _released(sample: list[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
    sample.reverse()
    while sample:
        yield sample.pop()
