"""Scores in a few lines of terminal."""

from collections.abc import Iterable, Sequence

from eartune.cli import terminal
from eartune.report import caveats
from eartune.report.retention import Figure, language_name
from eartune.report.wording import count, listed
from eartune.results.evaluate import Source
from eartune.results.scores import METRIC_NAMES, ClassScores, Difference, Scores, SpeechScores
from eartune.scoring.rules import DEFAULT, SPOKEN

CLASSES_SHOWN = 12
VERDICT_STYLES = {"better": "bold green", "worse": "bold red"}


def show_change(
    title: str,
    before: Scores | None,
    after: Scores,
    difference: Difference | None,
    names: tuple[str, str] = ("before", "after"),
    brief: bool = False,
) -> None:
    """One set's scores, beside those of the model that it is compared with, and the verdict."""
    terminal.show(f"{title}: {_extent(after)}", style="bold")
    sides = [(names[0], before), (names[1], after)] if before else [("", after)]
    width = max(len(name) for name, _ in sides)
    for name, scores in sides:
        terminal.show(f"  {name.ljust(width + 2) if name else ''}{_figures(scores)}")
    if difference:
        terminal.show(
            f"  {difference.verdict_sentence()}", style=VERDICT_STYLES.get(difference.verdict, "bold")
        )
        if (difference.improved or difference.worsened) and (spelling := difference.of_spelling()):
            terminal.show(f"  {spelling}")
    for name, scores in sides:
        if isinstance(scores, SpeechScores) and scores.hotwords:
            terminal.show(f"  Hotwords{f', {name}' if name else ''}: {scores.hotwords.summary()}.")
    if caveat := caveats.of_labels(after):
        terminal.show(f"  {caveat}")
    if brief:
        return
    for remark in _speech_remarks(after) if isinstance(after, SpeechScores) else _class_remarks(after):
        terminal.show(f"  {remark}")


def show_figures(figures: Iterable[Figure]) -> None:
    lines = list(figures)
    width = max((len(figure.name) for figure in lines), default=0)
    for name, before, after in lines:
        terminal.show(f"  {name:<{width}}  {f'{before:>6} -> ' * bool(before)}{after:>6}")


def show_languages(before: Scores | None, after: Scores) -> None:
    if not isinstance(after, SpeechScores) or len(after.languages) < 2:
        return
    others = before.languages if isinstance(before, SpeechScores) else [None] * len(after.languages)
    lines = [["language", "rows", "WER", "CER", "spoken WER", "spoken CER"]]
    for old, new in zip(others, after.languages, strict=True):
        sides = [(each.wer, each.cer, each.spoken.wer, each.spoken.cer) for each in (old, new) if each]
        cells = [" -> ".join(f"{value:.1%}" for value in values) for values in zip(*sides, strict=True)]
        if new.metric == "cer" and after.normalizer != SPOKEN:
            cells[0] = "-"  # a whole sentence would be one word
        lines.append([language_name(new.language), f"{new.rows:,}", *cells])
    _show_table(lines)


def show_sources(sources: Sequence[Source]) -> None:
    for source in sources if len(sources) > 1 else ():
        terminal.show()
        show_change(
            source.data, source.against, source.scores, source.difference, ("other", "this"), brief=True
        )


def _show_table(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    terminal.show()
    for place, (name, *cells) in enumerate(lines):
        figures = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        terminal.show("  " + "  ".join([name.ljust(widths[0]), *figures]), style=None if place else "bold")


def show_details(scores: Scores) -> None:
    """What the errors are made of: kinds of edit, or the weakest classes."""
    if isinstance(scores, SpeechScores):
        if scores.metric == "wer":
            terminal.show(
                f"  Of {scores.words:,} words, {scores.substitutions:,} substituted and "
                f"{scores.deletions:,} deleted; {scores.insertions:,} inserted."
            )
        if scores.normalizer != SPOKEN:
            spoken = scores.spoken
            terminal.show(
                f"  Forgiving what sounds the same: spoken WER {spoken.wer:.1%}, CER {spoken.cer:.1%}."
            )
        terminal.show(f"  With case and punctuation: WER {scores.raw.wer:.1%}, CER {scores.raw.cer:.1%}.")
        return
    weakest = sorted(scores.classes, key=lambda figures: figures.f1)[:CLASSES_SHOWN]
    width = max(len("class"), *(len(str(figures.label)) for figures in weakest))
    terminal.show(f"\n  {'class':<{width}}     rows  precision  recall      F1", style="bold")
    for figures in weakest:
        terminal.show(
            f"  {figures.label!s:<{width}}  {figures.rows:>7,}  {figures.precision:>9.1%}  "
            f"{figures.recall:>6.1%}  {figures.f1:>6.1%}"
        )
    if len(scores.classes) > len(weakest):
        terminal.show(f"  These are the weakest of {len(scores.classes):,} classes; --json gives all.")


def _extent(scores: Scores) -> str:
    if isinstance(scores, ClassScores):
        return f"{count(scores.rows, 'row')}, {count(len(scores.classes), 'class', 'classes')}"
    return count(scores.rows, "row") + (f", {count(scores.speakers, 'speaker')}" if scores.speakers else "")


def _figures(scores: Scores) -> str:
    figures, (low, high) = scores.metrics(), scores.interval
    leading = f"{METRIC_NAMES[scores.metric]} {figures.pop(scores.metric):.1%}"
    others = "".join(f", {METRIC_NAMES[name]} {value:.1%}" for name, value in figures.items())
    return f"{leading} (95% interval {100 * low:.1f} to {100 * high:.1f}){others}"


def _speech_remarks(scores: SpeechScores) -> list[str]:
    remarks = []
    if scores.hotwords and scores.hotwords.missed:
        remarks.append(f"Missed most: {listed(list(scores.hotwords.missed[:4]))}.")
    if scores.normalizer != DEFAULT or scores.replacements:
        remarks.append(caveats.of_normalizer(scores))
    if scores.metric == "cer":
        remarks.append("CER leads, because this script puts no spaces between words.")
    if scores.speakers and scores.resampled == "rows":
        remarks.append("With so few speakers, the interval holds for these voices and not for new ones.")
    elif scores.speakers:
        remarks.append("Intervals resample whole speakers, and are for new speakers like these.")
    if scores.stopped:
        remarks.append(f"Decoding looped or ran too long on {count(scores.stopped, 'row')}, and was stopped.")
    return remarks


def _class_remarks(scores: ClassScores) -> list[str]:
    majority = scores.majority
    remarks = [
        f"Majority baseline (always {majority.label!r}): accuracy {majority.accuracy:.1%}, "
        f"macro-F1 {majority.macro_f1:.1%}."
    ]
    if unknown := scores.unknown_labels:
        named = ", ".join(map(repr, unknown[:5])) + (" and others" if len(unknown) > 5 else "")
        remarks.append(f"The model has no class for {named}; those rows count as wrong.")
    return remarks
