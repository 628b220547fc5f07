"""`eartune classify`."""

import os
from typing import Annotated, Any

import typer

from eartune.cli import flags, terminal
from eartune.progress import warn


def command(
    model: flags.ModelArgument,
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT...]", help="Texts to classify.")] = None,
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Give each text its most probable class, and with --json every class's probability."""
    from eartune.jobs.classify import classify

    for name in filter(os.path.isfile, texts or ()):
        warn(f"{name} is taken as a text. To classify the rows of that file, give --data {name}.")
    results = classify(model, texts or None, **keywords)
    width = max((len(str(result.label)) for result in results), default=0)
    for result in results:
        if json:
            terminal.show_json(result.to_json())
        else:
            text = " | ".join(" ".join(part.split()) for part in (result.text, result.pair) if part)
            terminal.show(f"{result.label!s:<{width}}  {result.scores[result.label]:6.1%}  {text}")
