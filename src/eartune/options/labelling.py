"""The options of `label`."""

from dataclasses import dataclass
from typing import Annotated

from eartune.errors import OptionError
from eartune.options.declaration import Option, Options
from eartune.options.values import PathLike, Seconds


@dataclass(frozen=True)
class LabelOptions(Options, jobs=("label",)):
    out: Annotated[PathLike, Option("The folder for manifest.csv and doubtful.csv.", "DIR")]
    second: Annotated[
        PathLike | None, Option("Another model. Rows that it hears differently are set aside.", "MODEL")
    ] = None
    min_confidence: Annotated[
        float | None,
        Option("Set aside rows below this, from 0 to 1. Default: by rank.", allow_zero=True, at_most=1),
    ] = None
    max_seconds: Annotated[Seconds, Option("The longest row: 20 by default, 30 at most.", at_most=30)] = 20.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_seconds < 1:
            raise OptionError(f"--max-seconds is {self.max_seconds:g}, which would cut words. Use 1 or more.")
