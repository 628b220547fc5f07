"""The length of a CTC or transducer run, and Parakeet's defaults under either kind of head."""

from typing import NamedTuple

from eartune.families.learner import DataSize, Recipe
from eartune.families.vocabulary.head import Change
from eartune.options import TrainSettings


class Defaults(NamedTuple):
    lr: float
    updates: int  # the run lasts at least this long, within its bounds on epochs
    min_epochs: int
    max_epochs: int

    def epochs(self, size: DataSize, settings: TrainSettings) -> int:
        return min(self.max_epochs, max(self.min_epochs, size.epochs_for(self.updates, settings)))


# These weights are about twenty times the size of Whisper's, and AdamW's steps do not grow with them.
_KNOWN_SCRIPT = Defaults(3e-4, 200, 2, 4)
_NEW_SCRIPT = Defaults(5e-4, 2000, 10, 100)
FROZEN_RATE = 1e-3
LORA_RATE_FACTOR = 5


def subword_recipe(change: Change, size: DataSize, settings: TrainSettings) -> Recipe:
    defaults = _NEW_SCRIPT if change == "new script" else _KNOWN_SCRIPT
    lr = FROZEN_RATE if settings.freeze else defaults.lr * (LORA_RATE_FACTOR if settings.lora else 1)
    return Recipe(lr, defaults.epochs(size, settings), size.batch_seconds)
