"""`eartune evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from eartune.cli import flags, summary, terminal
from eartune.report import caveats
from eartune.report.analysis import is_poor_judge
from eartune.results.evaluate import Evaluation

SUSPECTS_SHOWN = 3
CHARACTERS_SHOWN = 100


def command(
    model: flags.ModelArgument,
    data: Annotated[list[str], typer.Argument(help="Manifests, corpus folders or hub data sets.")],
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Score a model on labelled rows, with an interval, and find the labels that may be wrong."""
    from eartune.jobs.evaluate import evaluate

    result = evaluate(model, *data, **keywords)
    if json:
        terminal.show_json(result.to_json())
        return
    title = data[0] if len(data) == 1 else f"All {len(data)} sources"
    summary.show_change(
        title, result.against, result.scores, result.difference, (keywords.get("against", ""), model)
    )
    if result.against_unsteered:
        terminal.show(f"  {caveats.of_steering(keywords['against'], result.against_unsteered)}")
    if result.skipped:
        terminal.show(f"  Rows skipped for their errors: {result.skipped:,}.")
    summary.show_details(result.scores)
    summary.show_languages(result.against, result.scores)
    summary.show_sources(result.sources)
    _show_suspects(result)
    if result.report:
        folder = Path(result.report).parent
        terminal.show(f"\nReport: {result.report}\nRows to review: {folder / 'suspects.csv'}")
    else:
        terminal.show("\nAdd --out DIR for a report, every prediction and all rows to review.")


def _show_suspects(result: Evaluation) -> None:
    if is_poor_judge(result.scores):
        return
    if result.suspects:
        terminal.show("\nLikeliest label faults, where the model is confident and disagrees:", style="bold")
    for suspect in result.suspects[:SUSPECTS_SHOWN]:
        terminal.show(f"  {suspect.file}:{suspect.line}")
        for name, value in (("text", suspect.text), ("label", suspect.label), ("model", suspect.hypothesis)):
            if value is not None:
                line = " ".join(str(value).split())
                terminal.show(
                    f"    {name:<5}  {line[:CHARACTERS_SHOWN]}{'...' * (len(line) > CHARACTERS_SHOWN)}"
                )
