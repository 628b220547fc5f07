"""Where the server listens, and how much it takes on."""

from dataclasses import dataclass
from typing import Annotated

from eartune.options.declaration import Option, Options
from eartune.options.values import Seconds


@dataclass(frozen=True)
class ServeOptions(Options, jobs=("serve",)):
    host: Annotated[
        str, Option("The address to listen on. One that others can reach needs EARTUNE_API_KEY.", "ADDRESS")
    ] = "127.0.0.1"
    port: Annotated[int, Option("8000 by default; 0 takes a free one.", allow_zero=True, at_most=65_535)] = (
        8000
    )
    max_upload_mb: Annotated[float, Option("The largest file, in megabytes (100).")] = 100.0
    max_seconds: Annotated[Seconds, Option("The longest recording (7200, which is two hours).")] = 7200.0
    max_requests: Annotated[int, Option("How many requests may be waiting or running (64).")] = 64
