"""`eartune demo`."""

import shlex
from typing import Annotated, Any

import typer

from eartune.cli import flags, terminal
from eartune.cli.train import show_result


def command(
    out: Annotated[str, typer.Option(help="The run's folder.", metavar="RUN")] = "runs/demo",
    json: flags.Json = False,
    **keywords: Any,
) -> None:
    """Check, train and score on the packaged sample of synthetic speech."""
    from eartune.jobs.demo import demo

    show_result(demo(out, **keywords), json)
    if not json and terminal.is_main_process():
        terminal.show(
            f"\nTry it on a recording:  eartune transcribe {shlex.quote(out)} AUDIO\n"
            "Train on your own data: eartune train MANIFEST --out runs/mine"
        )
