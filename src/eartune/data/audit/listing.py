"""Problems as text, grouped by kind: where, what, and how to mend it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from eartune.audio.clip import short_path
from eartune.data.example import Severity
from eartune.results.check import Finding

# Past this, one cause is at work, and more lines would only push the other kinds off the screen.
MAX_LISTED: dict[Severity, int] = {"error": 100, "warning": 10}
MAX_PLACE_WIDTH = 32


@dataclass(frozen=True)
class Group:
    kind: str
    severity: Severity
    problems: list[Finding]

    @property
    def title(self) -> str:
        return f"{self.kind.replace('_', ' ').capitalize()}: {counted(len(self.problems), self.severity)}"

    def lines(self) -> Iterator[tuple[str, bool]]:
        """Each line, and whether it is advice. Rows that are mended alike share one line of advice."""
        listed = self.problems[: MAX_LISTED[self.severity]]
        width = max(len(place(problem)) for problem in listed)
        margin = " " * (width + 4 if width <= MAX_PLACE_WIDTH else 4)
        by_fix: dict[str, list[Finding]] = {}
        for problem in listed:
            by_fix.setdefault(problem.fix, []).append(problem)
        for fix, problems in by_fix.items():
            for problem in problems:
                yield f"  {place(problem):<{width}}  {problem.message}", False
            if fix:
                yield margin + fix, True
        if more := len(self.problems) - len(listed):
            yield f"{margin}And {more:,} more, which `eartune check --json` lists.", True


def grouped(problems: Iterable[Finding]) -> list[Group]:
    """Errors first, and otherwise in the order in which the kinds were met."""
    groups: dict[tuple[str, Severity], list[Finding]] = {}
    for problem in problems:
        groups.setdefault((problem.kind, problem.severity), []).append(problem)
    return sorted((Group(*key, found) for key, found in groups.items()), key=lambda group: group.severity)


def listing(problems: Iterable[Finding]) -> str:
    return "\n\n".join(
        "\n".join([group.title, *(line for line, _ in group.lines())]) for group in grouped(problems)
    )


def place(problem: Finding) -> str:
    file = short_path(problem.file)
    return f"{file}:{problem.line}" if problem.line else file


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
