"""`eartune serve`."""

import sys
from typing import Any

from eartune.cli import flags, terminal


def command(model: flags.ModelArgument, json: flags.Json = False, **keywords: Any) -> None:
    """Put a model behind OpenAI's audio API, with a page to try it on."""
    from eartune.jobs.serve import serve

    def show(url: str) -> None:
        terminal.show_json({"url": url})
        sys.stdout.flush()

    serve(model, on_ready=show if json else None, **keywords)
