"""What the user knows of the words to expect. `inference/steering.py` turns these into `DecodeOptions`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from eartune.options.declaration import Option, Options
from eartune.options.shared import DECODING_JOBS, SPEECH, STEERING
from eartune.options.values import Data, PathLike


@dataclass(frozen=True)
class SteeringOptions(Options, jobs=DECODING_JOBS, section=STEERING):
    hotwords: Annotated[
        PathLike | Iterable[str | tuple[str, float]] | None,
        Option("Words and phrases to prefer, one a line. `name: 2` prefers it more.", "FILE", needs=SPEECH),
    ] = None
    prompt: Annotated[
        str | None, Option("Whisper: text that it takes to have come before each clip.", "TEXT", needs=SPEECH)
    ] = None
    lm: Annotated[
        Data | None,
        Option(
            "CTC: an n-gram model from sentences, a table or an ARPA file; or none.", "FILE", needs=SPEECH
        ),
    ] = None
    lm_weight: Annotated[
        float | None, Option("How much the n-gram model counts.", allow_zero=True, at_most=10, needs=SPEECH)
    ] = None
    word_bonus: Annotated[
        float | None,
        Option(
            "What each word earns, to offset the n-gram model.", allow_zero=True, at_most=20, needs=SPEECH
        ),
    ] = None
    lm_tune: Annotated[
        Data | None, Option("Choose those two on these validation rows.", "DATA", needs=SPEECH)
    ] = None
