"""What reading a source gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from eartune.data.example import Example, Problem


class Stream(Protocol):
    """A source that did not end within the buffer."""

    def chunks(self, spool: Path | None = None) -> Iterator["Corpus"]:
        """One pass from the first row, a bounded buffer at a time; the first chunk is `Corpus.examples`.

        A source that can be read only once is copied into the folder `spool` as it is read, and later
        passes, in this process or another, replay the copy before they take new rows.
        """
        ...


@dataclass
class Corpus:
    name: str  # for messages
    examples: list[Example]  # of a stream, only the first buffer
    problems: list[Problem] = field(default_factory=list)  # errors here are rows that gave no example
    layout: str = "table"
    columns: dict[str, str] = field(default_factory=dict)  # role -> the user's name for it
    split: str | None = None  # which of the corpus's own splits this is
    splits: tuple[str, ...] = ()  # which of "train", "validation" and "test" it has
    stream: Stream | None = None
    text_is_named: bool = False  # by the user, who so vouches for transcripts that look odd

    @classmethod
    def of(cls, name: str, outcomes: Sequence[Example | Problem], layout: str) -> "Corpus":
        examples = [outcome for outcome in outcomes if isinstance(outcome, Example)]
        return cls(name, examples, [outcome for outcome in outcomes if isinstance(outcome, Problem)], layout)
