"""The sum over all of a transducer's alignments. A cell is a frame together with a count of labels written."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from eartune.models.transfer import to_device

# Not minus infinity, from which a gradient is not a number.
IMPOSSIBLE = -1e30


class Cells(NamedTuple):
    """Each (cells,)."""

    row: Tensor
    frame: Tensor
    written: Tensor

    @classmethod
    def all_of(cls, frames: Tensor, labels: Tensor, device: torch.device) -> "Cells":
        """For rows with these numbers of frames and of labels, which are on the host."""
        heard = torch.arange(int(frames.max())) < frames[:, None]
        written = torch.arange(int(labels.max()) + 1) <= labels[:, None]
        return cls(*to_device((heard[:, :, None] & written[:, None]).nonzero().T, device))

    def taken(self, places: Tensor | slice) -> "Cells":
        return Cells(*(part[places] for part in self))


def log_likelihoods(
    scores: Tensor, cells: Cells, frames: Tensor, labels: Tensor, durations: Sequence[int]
) -> Tensor:
    """(rows,), from (cells, 2 + durations) log-probabilities: of the blank, the next label, and each duration.

    An alignment ends with a blank that lands just past the last frame. A row that has none gets `IMPOSSIBLE`.
    `frames` and `labels` are on the host.
    """
    last_end, shape = int((frames + labels).max()), (len(frames), int(labels.max()) + 1)
    frames, labels = to_device(torch.stack([frames, labels]), scores.device)
    # RNN-T's blank takes one frame and its label none. A TDT's take any duration, but a blank never none.
    arcs = [(0, 1, 0.0), (1, 0, 0.0)] if not durations else []
    arcs += [
        (writes, duration, scores[:, 2 + place])  # type: ignore[misc]
        for writes in (0, 1)
        for place, duration in enumerate(durations)
        if writes or duration
    ]
    left = frames[cells.row] - cells.frame
    weights = torch.stack(
        [
            (scores[:, writes] + wait).where(duration + writes <= left, IMPOSSIBLE)
            for writes, duration, wait in arcs
        ]
    )
    # Every arc leads to a later diagonal, frame + written, so one diagonal's cells are summed at once.
    diagonals = scores.new_full((last_end, *shape, len(arcs)), IMPOSSIBLE)
    diagonals = diagonals.index_put((cells.frame + cells.written, cells.row, cells.written), weights.T)
    reached = [functional.pad(scores.new_zeros(shape[0], 1), (0, shape[1] - 1), value=IMPOSSIBLE)]
    leaving: list[Sequence[Tensor]] = []
    blanks = sum(not writes for writes, _, _ in arcs)
    for diagonal in diagonals.unbind():
        out = reached[-1][..., None] + diagonal  # (rows, written, arcs)
        moved = functional.pad(out[:, :-1, blanks:], (0, 0, 1, 0), value=IMPOSSIBLE)
        leaving.append(torch.cat([out[..., :blanks], moved], 2).unbind(2))
        arriving = [
            leaving[-duration - writes][arc]
            for arc, (writes, duration, _) in enumerate(arcs)
            if duration + writes <= len(leaving)
        ]
        reached.append(torch.stack(arriving).logsumexp(0).clamp(min=IMPOSSIBLE))
    return torch.stack(reached)[frames + labels, torch.arange(len(frames), device=frames.device), labels]
