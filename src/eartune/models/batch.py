"""What a model is fed."""

from typing import TypeAlias

from torch import Tensor

IGNORED = -100  # the label of a padded position, as transformers has it
Batch: TypeAlias = dict[str, Tensor]  # keyed as the transformers model's `forward` is
