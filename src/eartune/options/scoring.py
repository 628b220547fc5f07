"""What a speech score forgives. `inference/scoring_rules.py` turns these into `Rules`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated

from eartune.errors import OptionError
from eartune.options.declaration import Option, Options
from eartune.options.shared import SCORING, SPEECH
from eartune.options.values import PathLike

NORMALIZERS = ("default", "spoken", "whisper", "none")


@dataclass(frozen=True)
class ScoringOptions(Options, jobs=("train", "evaluate", "score"), section=SCORING):
    normalizer: Annotated[
        str | Callable[[str], str] | None,
        Option("Which figures lead: default, spoken, whisper or none.", "NAME", needs=SPEECH, stored=True),
    ] = None
    replace: Annotated[
        PathLike | Mapping[str, str] | Iterable[tuple[str, str]] | None,
        Option("Spellings to count as equal: a table of two columns.", "FILE", needs=SPEECH, stored=True),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.normalizer) and self.normalizer not in (None, *NORMALIZERS):
            raise OptionError(
                f"--normalizer is {self.normalizer!r:.60}. Choose from: {', '.join(NORMALIZERS)}; "
                "or, in Python, give a function from text to text."
            )
