"""`eartune check`."""

from typing import Annotated, Any

import typer

from eartune.cli import flags, terminal


def command(
    data: Annotated[list[str], typer.Argument(help="Manifests, corpus folders or hub data sets, as one.")],
    rows: Annotated[
        bool, typer.Option("--rows", help="Print each row as it was read, one JSON object a line.")
    ] = False,
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Show how data is read, and list every row that would spoil a run."""
    from eartune.cli.check_view import show_check, show_check_json, show_problems
    from eartune.jobs.check import check

    result = check(data[0] if len(data) == 1 else data, **keywords)
    if rows:
        for row in result.each_row():
            terminal.show_json(row)
        show_problems(result.problems, terminal.err)
    elif json:
        show_check_json(result)
    else:
        show_check(result)
    if not result.passed:
        raise typer.Exit(1)
