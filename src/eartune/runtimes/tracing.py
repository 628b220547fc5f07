"""The inputs that graphs are traced with. Verification uses other lengths and other batch sizes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from eartune.families.exportable import EncodeAndStep, Transduce
from eartune.models.source import quiet

ROWS = 2
SAMPLES = 24_320  # a whole number of frames, and no window that is ever decoded in
SEEN = 3  # tokens


@contextmanager
def tracing() -> Iterator[None]:
    """Tracers warn of every shape that is compared, and of their own deprecation. Verification decides."""
    with quiet(), warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        yield


def clips(rows: int = 1, samples: int = SAMPLES) -> Tensor:
    return 0.1 * torch.randn(rows, samples, generator=torch.Generator().manual_seed(0))


def transducer_inputs(exportable: Transduce) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """For its prediction network, and for its joint network."""
    step = torch.full((ROWS,), exportable.rules.blank), torch.zeros(ROWS, exportable.rules.state_width)
    predictions, _ = exportable.predictor(*step)
    return step, (predictions.clone(), predictions)


def encoder_inputs(exportable: EncodeAndStep) -> Tensor:
    return clips(ROWS if exportable.rules.windows else 1)


def step_inputs(exportable: EncodeAndStep) -> tuple[Tensor, list[Tensor], list[Tensor], Tensor]:
    # Of another length than the encoder is traced at, which would otherwise find its tables cached.
    heard = exportable.encoder(clips(1, 2 * SAMPLES))
    memory = [tensor.repeat(ROWS, 1, 1, 1) for tensor in heard]
    past = [tensor[:, :, :SEEN].clone() for tensor in memory]
    tokens = torch.tensor([exportable.rules.prefix[-2:]] * ROWS).clamp(min=0)
    return tokens, past, memory, memory[0].shape[2] - torch.arange(ROWS)
