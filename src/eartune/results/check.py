"""What `check` found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from eartune.options import Seconds


class Finding(Protocol):
    """A problem with one row. The audit's own records serve, for there may be a million."""

    @property
    def kind(self) -> str: ...
    @property
    def severity(self) -> Literal["error", "warning"]: ...
    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int: ...
    @property
    def message(self) -> str: ...
    @property
    def fix(self) -> str: ...


@dataclass(frozen=True)
class Compared:
    """Evaluation data that was checked too, and held against the training data."""

    data: str
    rows: int
    usable: int
    seconds: Seconds


@dataclass(frozen=True, eq=False)
class Profile:
    """What the usable rows amount to. Counts are of rows, the largest first."""

    speakers: dict[str, Seconds]
    labels: dict[str, int]
    languages: dict[str, int]
    labellers: dict[str, int]  # the models that wrote transcripts
    formats: dict[tuple[int, int], int]  # by (rate, channels); empty for text
    lengths: NDArray[np.float64]  # (rows,): seconds of audio, or characters of text
    samples: list[dict[str, Any]]


@dataclass(frozen=True)
class CheckResult:
    data: str
    layout: str
    columns: dict[str, str]  # role -> the user's name for it
    split: str | None  # which of the corpus's own splits was read
    model: str | None
    complete: bool  # False for a stream, of which only the first rows were checked
    rows: int
    usable: int
    seconds: Seconds  # of the usable rows
    compared: list[Compared]
    problems: Sequence[Finding] = field(repr=False)  # of the evaluation data too
    _profile: Profile = field(repr=False, compare=False)
    _rows: Callable[[], Iterator[dict[str, Any]]] = field(repr=False, compare=False)

    @property
    def passed(self) -> bool:
        """Whether there are no errors. Warnings do not stop a run."""
        return all(problem.severity != "error" for problem in self.problems)

    @property
    def speakers(self) -> int:
        return len(self._profile.speakers)

    @property
    def labels(self) -> dict[str, int]:
        """A classifier's usable rows by class, the largest first."""
        return self._profile.labels

    @property
    def model_labelled(self) -> int:
        """The usable rows whose transcript a model wrote."""
        return sum(self._profile.labellers.values())

    def each_row(self) -> Iterator[dict[str, Any]]:
        """The rows as they were read, in order. One with an error has `"usable": False`."""
        return self._rows()

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "usable": self.usable,
            "seconds": self.seconds,
            "speakers": self.speakers,
            "labels": self.labels,
            "model_labelled": self.model_labelled,
            "layout": self.layout,
            "columns": self.columns,
            "split": self.split,
            "complete": self.complete,
            "compared": [asdict(other) for other in self.compared],
            "problems": [problem_json(problem) for problem in self.problems],
        }


def problem_json(problem: Finding) -> dict[str, Any]:
    return {key: getattr(problem, key) for key in ("kind", "severity", "file", "line", "message", "fix")}
