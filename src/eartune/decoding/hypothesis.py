"""What a decoder has written so far, with the guards against loops and runaway length."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eartune.options import Seconds

# Output is a loop when it ends in a phrase of at most MAX_PERIOD tokens, said LOOP_REPEATS times or more
# over at least LOOP_TOKENS tokens. People do say "no, no, no, no" and read out runs of zeros.
MAX_PERIOD = 32
LOOP_REPEATS = 4
LOOP_TOKENS = 24

# Scripts that a tokenizer spells in bytes need about 40 tokens for a second of speech.
TOKENS_PER_SECOND = 50
SPARE_TOKENS = 32


@dataclass
class Hypothesis:
    tokens: list[int] = field(default_factory=list)  # without the prefix and the end token
    log_probabilities: list[float] = field(default_factory=list)
    stopped: Literal["loop", "length"] | None = None
    first_logits: NDArray[np.float32] | None = None  # (vocabulary,), before any token is suppressed


def token_limit(seconds: Seconds, room: int) -> int:
    """How many tokens a clip may give, where the model has `room` positions left after its prefix."""
    return min(room, SPARE_TOKENS + int(seconds * TOKENS_PER_SECOND))


def loop_start(
    tokens: list[int], max_period: int = MAX_PERIOD, repeats: int = LOOP_REPEATS, least: int = LOOP_TOKENS
) -> int:
    """Where to cut so that one turn of a closing loop is left, or -1 if the tokens end in none.

    The constants are arguments because TorchScript, which compiles this into exports, sees no globals.
    """
    for period in range(1, min(max_period, len(tokens) // repeats) + 1):
        span = max(least, period * repeats)
        if len(tokens) >= span and tokens[-span:-period] == tokens[period - span :]:
            return len(tokens) - span + period
    return -1


def guarded(tokens: list[int], limit: int) -> Hypothesis:
    """What the guards would have left of a text that another search wrote."""
    hypothesis = Hypothesis()
    for token in tokens:
        hypothesis.tokens.append(token)
        if guard(hypothesis, limit):
            break
    return hypothesis


def guard(hypothesis: Hypothesis, limit: int) -> bool:
    """Whether it must stop here. A loop is cut back to one turn."""
    if (cut := loop_start(hypothesis.tokens)) >= 0:
        del hypothesis.tokens[cut:], hypothesis.log_probabilities[cut:]
        hypothesis.stopped = "loop"
    elif len(hypothesis.tokens) >= limit:
        hypothesis.stopped = "length"
    return hypothesis.stopped is not None
