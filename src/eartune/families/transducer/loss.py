"""The transducer loss, in pieces: the joint network's frames × labels × vocabulary never exists at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from eartune.families.transducer.lattice import IMPOSSIBLE, Cells, log_likelihoods
from eartune.models.frames import Frames

LOGITS_AT_ONCE, GPU_FACTOR = 2**22, 16
# A cell's gradient is in proportion to the chance that an alignment passes it. Below this, float32 loses it.
NEGLIGIBLE = 1e-8


@dataclass
class Joint:
    """One batch's cells, and how their logits are made."""

    join: Callable[[Tensor, Tensor], Tensor]
    heard: Frames
    predictions: Tensor  # (rows, labels + 1, width)
    labels: Frames  # (rows, labels), padded with any token
    blank: int
    size: int  # of the vocabulary
    durations: Sequence[int]

    def logits(self, cells: Cells) -> Tensor:
        # Unlike indexing, `index_select` adds up its gradients in a fixed order on a CPU.
        frames, predictions = (
            table.flatten(0, 1).index_select(0, cells.row * table.shape[1] + place)
            for table, place in ((self.heard.hidden, cells.frame), (self.predictions, cells.written))
        )
        return self.join(frames, predictions).float()

    def losses(self) -> Tensor:
        """(rows,) negative log-likelihoods, and 0 for a row that no alignment fits."""
        cells, losses, slopes = self._aligned()
        if not torch.is_grad_enabled():
            return losses
        # Nearly all of a trained model's cells are negligible, so the second pass is the cheap one.
        # Finding the others waits for a GPU. Keeping them all would be four times the joint network's work.
        (used,) = (~(slopes[:, :2].abs().sum(1) <= NEGLIGIBLE)).nonzero(as_tuple=True)
        cells = cells.taken(used)
        parts = [checkpoint(self._scores, part, use_reentrant=False) for part in self._parts(cells)]
        scores = torch.cat(parts)
        return losses.index_add(0, cells.row, ((scores - scores.detach()) * slopes[used]).sum(1))

    def passed(self, chance: float) -> Cells:
        """The cells that an alignment passes with at least this chance."""
        cells, _, slopes = self._aligned()
        return cells.taken(-slopes[:, :2].sum(1) >= chance)

    def _aligned(self) -> tuple[Cells, Tensor, Tensor]:
        """All cells, each row's loss, and its gradient by the cells' scores."""
        counts = torch.tensor(self.heard.lengths), torch.tensor(self.labels.lengths)
        cells = Cells.all_of(*counts, self.predictions.device)
        with torch.no_grad():
            scores = torch.cat([self._scores(part) for part in self._parts(cells)])
        with torch.enable_grad():
            found = log_likelihoods(scores.requires_grad_(), cells, *counts, self.durations)
            losses = -found.masked_fill(found <= IMPOSSIBLE / 2, 0.0)
            (slopes,) = torch.autograd.grad(losses.sum(), scores)
        return cells, losses.detach(), slopes

    def _parts(self, cells: Cells) -> Iterator[Cells]:
        step = max(1, LOGITS_AT_ONCE * (1 if cells.row.is_cpu else GPU_FACTOR) // self.size)
        return (cells.taken(slice(first, first + step)) for first in range(0, max(1, len(cells.row)), step))

    def _scores(self, cells: Cells) -> Tensor:
        logits = self.logits(cells)
        following = functional.pad(self.labels.hidden, (0, 1))[cells.row, cells.written]
        wanted = torch.stack([torch.full_like(following, self.blank), following], 1)
        tokens, durations = logits.split([self.size, len(self.durations)], 1)
        return torch.cat([tokens.log_softmax(1).gather(1, wanted), durations.log_softmax(1)], 1)
