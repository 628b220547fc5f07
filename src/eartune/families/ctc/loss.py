"""CTC's summed loss, and the share of frames that the model leaves blank."""

import torch
from torch import Tensor
from torch.nn.functional import ctc_loss

from eartune.families.base import Loss
from eartune.models.wav2vec2.encoder import Frames


def summed_loss(logits: Frames, labels: Tensor, blank_id: int, zero_infinity: bool) -> Loss:
    """Counted in characters, and an empty row as one. Labels are padded with blanks or negative ids."""
    labelled = (labels >= 0) & (labels != blank_id)
    counts = labelled.sum(1)
    sizes = counts.cpu()
    total = ctc_loss(
        logits.hidden.log_softmax(-1).transpose(0, 1),
        labels[labelled].long(),
        torch.tensor(logits.lengths),
        sizes,
        blank_id,
        reduction="sum",
        zero_infinity=zero_infinity,
    )
    spoken = logits.mask() & (counts > 0)[:, None]  # a row with no text is rightly all blank
    blank, whole = torch.stack([(logits.hidden.argmax(-1) == blank_id) & spoken, spoken]).sum((1, 2)).tolist()
    return Loss(total, int(sizes.clamp(min=1).sum()), {"blank_share": (blank, whole)} if whole else {})
