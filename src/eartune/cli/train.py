"""`eartune train`."""

from typing import Annotated, Any

import typer

from eartune.cli import flags, terminal
from eartune.cli.summary import show_change, show_figures, show_languages
from eartune.options import RunOptions
from eartune.report.retention import figures_kept, figures_of
from eartune.report.wording import count
from eartune.results.scores import Scores
from eartune.results.train import TrainResult


def command(
    data: Annotated[list[str] | None, typer.Argument(help=RunOptions.declared["data"].help)] = None,
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Fine-tune a model, and score it before and after. The same command again resumes."""
    from eartune.jobs.train import train

    show_result(train(data[0] if data and len(data) == 1 else data or None, **keywords), json)


def show_result(result: TrainResult, as_json: bool) -> None:
    if not terminal.is_main_process():
        return
    if as_json:
        terminal.show_json(result.to_json())
        return
    pace = ""
    if result.audio_seconds:
        pace = f", {result.audio_seconds / result.train_seconds:,.0f} s of audio a second"
    terminal.show(
        f"\nTrained {result.steps:,} steps in {result.train_seconds:,.0f} s{pace}, with {result.padding:.0%} padding."
    )
    if result.labelling_seconds >= 1:
        terminal.show(
            f"Besides, the starting model took {result.labelling_seconds:,.0f} s to transcribe rows."
        )
    if result.blend:
        terminal.show(f"The model is {result.blend:.0%} starting weights, mixed back after training.")
    if result.skipped or result.skipped_updates:
        terminal.show(
            f"Skipped: {result.skipped:,} bad row(s) and {result.skipped_updates:,} non-finite update(s)."
        )
    if result.after:
        terminal.show()
        show_change("Validation", result.before, result.after, result.difference)
        _show_others(result.before, result.after)
        if result.shuffled_error is not None:
            terminal.show(f"  With the audio shuffled, the error is {result.shuffled_error:.1%}.")
        advice = "" if result.tests else " --test gives an unbiased figure."
        terminal.show(
            f"  These rows chose the weights (of step {result.best_step:,}), so this may flatter.{advice}"
        )
    for change in result.tests:
        terminal.show()
        show_change(f"Test, {change.data}", change.before, change.after, change.difference)
        _show_others(change.before, change.after)
    for kept in result.kept:
        terminal.show(f"\nKept, {kept.data}: {count(kept.rows, 'held-out clip')}", style="bold")
        show_figures(figures_kept(kept))
    terminal.show(f"\nModel:  {result.model}\nReport: {result.report}")


def _show_others(before: Scores | None, after: Scores) -> None:
    if before:
        show_figures(figures_of(before, after))
    else:
        show_languages(None, after)
