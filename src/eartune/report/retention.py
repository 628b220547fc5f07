"""Before and after, for all that training can cost besides the leading score."""

from collections.abc import Iterator
from typing import NamedTuple

from eartune.report.analysis import Report
from eartune.report.wording import distinct_names
from eartune.results.scores import METRIC_NAMES, Scores, SpeechScores, Style
from eartune.results.train import Kept


class Figure(NamedTuple):
    name: str
    before: str
    after: str


def language_name(language: str | None) -> str:
    return language or "no named language"


def figures_of(before: Scores | None, after: Scores) -> Iterator[Figure]:
    if not isinstance(before, SpeechScores) or not isinstance(after, SpeechScores):
        return
    yield from _style(before.style, after.style)
    spoken = f"spoken {METRIC_NAMES[after.metric]}"
    yield Figure(spoken, f"{before.spoken_error:.1%}", f"{after.spoken_error:.1%}")
    yield Figure("raw WER", f"{before.raw.wer:.1%}", f"{after.raw.wer:.1%}")
    if len(after.languages) > 1:
        for old, new in zip(before.languages, after.languages, strict=True):
            name = f"{METRIC_NAMES[new.metric]}, {language_name(new.language)}"
            yield Figure(name, f"{old.error:.1%}", f"{new.error:.1%}")


def figures_kept(kept: Kept) -> Iterator[Figure]:
    if kept.drift is None or not kept.before or not kept.after:
        yield Figure("drift", "", "too few clips to hold one out")
        return
    yield Figure(f"drift, as {METRIC_NAMES[kept.metric]}", "0.0%", f"{kept.drift:.1%}")
    yield from _style(kept.before, kept.after)


def retention(report: Report) -> list[tuple[str, list[Figure]]]:
    """For each set of a run that has any."""
    if not report.training:
        return []
    kept = report.training.kept
    sets = [
        (
            analysis.name,
            list(figures_of(analysis.other.scores if analysis.other else None, analysis.this.scores)),
        )
        for analysis in report.analyses
    ] + [
        (f"kept: {name}", list(figures_kept(each)))
        for name, each in zip(distinct_names([each.data for each in kept]), kept, strict=True)
    ]
    return [(name, figures) for name, figures in sets if figures]


def _style(before: Style, after: Style) -> Iterator[Figure]:
    yield Figure(
        "punctuation in 100 words", f"{100 * before.punctuation:.1f}", f"{100 * after.punctuation:.1f}"
    )
    yield Figure("capitals in 100 words", f"{100 * before.capitals:.1f}", f"{100 * after.capitals:.1f}")
