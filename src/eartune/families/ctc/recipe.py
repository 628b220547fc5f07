"""CTC's default rate, batch and epochs, and what to say when a run writes only blanks."""

import math
from collections.abc import Sequence

from eartune.families.learner import DataSize, Recipe
from eartune.families.vocabulary.head import Change
from eartune.families.vocabulary.recipe import Defaults
from eartune.options import TrainSettings

BASE_WEIGHTS = 100e6  # wav2vec2-base has 95 million, XLS-R from 300 million to 2 billion


# Each rate is for a base model.
_DEFAULTS: dict[Change, Defaults] = {
    "kept": Defaults(1e-4, 400, 4, 6),
    "extended": Defaults(1e-4, 800, 5, 20),
    "built": Defaults(2e-4, 2500, 10, 150),
}
HEAD_ONLY_RATE = 2e-3
LORA_RATE_FACTOR = 5

BLANK = 0.99  # speech leaves a half to nine tenths of its frames blank
STALL_UPDATES = 30  # one update of silent clips is no stall
EARLY_UPDATES = 1200  # a new head has usually begun to spell by then


def ctc_recipe(weights: int, change: Change, size: DataSize, settings: TrainSettings) -> Recipe:
    defaults = _DEFAULTS[change]
    lr = defaults.lr * min(1.0, math.sqrt(BASE_WEIGHTS / weights))
    if settings.freeze == "encoder":
        lr = HEAD_ONLY_RATE
    elif settings.lora:
        lr *= LORA_RATE_FACTOR
    return Recipe(lr, defaults.epochs(size, settings), size.batch_seconds)


def diagnose_blanks(history: Sequence[float], steps: int, new_head: bool, frozen: bool) -> str | None:
    """`history` has the blank share of each update so far, in a run of `steps`."""
    stalled = next((count for count, share in enumerate(reversed(history)) if share < BLANK), len(history))
    if stalled < STALL_UPDATES:
        return None
    seen = f"The model has written next to nothing but blanks for {stalled} updates."
    # A random head spells nonsense for some tens of updates before it goes blank.
    has_spelt = not new_head or len(history) - stalled > EARLY_UPDATES
    if not has_spelt and len(history) < EARLY_UPDATES:
        if len(history) < steps:
            return None
        return (
            f"{seen} That is a new head's normal early phase, and the run ended inside it. Raise --epochs "
            f"or --max-steps to give it {_DEFAULTS['built'].updates} updates or more."
        )
    if frozen:
        return f"{seen} A head alone cannot spell from this encoder: use --lora in place of --freeze encoder."
    cause = "It has collapsed" if has_spelt else "A new head has usually begun to spell by now"
    return (
        f"{seen} {cause}. Train again with a third of the --lr, and check that each transcript belongs "
        "to its audio."
    )
