"""`eartune export`."""

from typing import Annotated, Any

import typer

from eartune.cli import flags, terminal
from eartune.results.export import ERROR_NAMES, Export, MismatchError


def command(
    model: Annotated[str, typer.Argument(help="A hub name, a transformers folder or a run.")],
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Write a model for deployment, and prove that it says what its source says."""
    from eartune.jobs.export import export

    try:
        result = export(model, **keywords)
    except MismatchError as error:
        if error.result:
            _show(error.result, json)
        raise
    _show(result, json)


def _show(result: Export, json: bool) -> None:
    if json:
        terminal.show_json(result.to_json())
        return
    verified = result.verified
    name = ERROR_NAMES[verified.metric]
    verdict = "Verified" if verified.passed else "Not verified"
    terminal.show(f"{verdict}: {verified.identical:,} of {verified.rows:,} rows are identical.", style="bold")
    for title, error, seconds in (
        ("source", verified.source_error, verified.source_seconds),
        ("export", verified.export_error, verified.export_seconds),
    ):
        terminal.show(f"  {title}  {name} {error:.1%}, in {seconds:.1f} s")
    if verified.logit_difference is not None:
        terminal.show(f"  Logits differ by {verified.logit_difference:.3%} of their spread.")
    if long := verified.long:
        terminal.show(
            f"  On a recording of {long.seconds:.0f} s, the source wrote {long.source_words:,} words and the "
            f"export {long.export_words:,}."
        )
    for trial in verified.stock:
        how = (" without" if off else " with" for key, off in trial.settings.items() if "timestamps" in key)
        terminal.show(
            f"  Stock {verified.client}{''.join(f'{word} timestamps' for word in how)} "
            f"{'passed' if trial.passed else 'did not pass'}: {name} {trial.error:.1%}, "
            f"against the source's {trial.source_error:.1%} on {trial.rows} rows, "
            f"and {trial.long_words:,} words of the long recording."
        )
    if result.path:
        terminal.show(
            f"\nExport: {result.path} ({result.bytes / 1e6:,.0f} MB). Its README.md shows it in use."
        )
