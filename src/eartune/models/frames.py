"""What the encoders that turn a clip of any length into frames have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from eartune.audio.clip import Samples
from eartune.data.example import Example, Problem
from eartune.models.batch import Batch
from eartune.models.transfer import to_device
from eartune.options import Seconds

if TYPE_CHECKING:  # an export starts sooner for not importing transformers
    from transformers import FeatureExtractionMixin, PreTrainedModel


class Frames(NamedTuple):
    hidden: Tensor  # (clips, frames, width); arbitrary past each clip's length
    lengths: list[int]

    @classmethod
    def of(cls, clips: Sequence[Tensor]) -> "Frames":
        return cls(nn.utils.rnn.pad_sequence(list(clips), batch_first=True), [len(clip) for clip in clips])

    def clips(self) -> list[Tensor]:
        return [clip[:length] for clip, length in zip(self.hidden, self.lengths, strict=True)]

    def mask(self) -> Tensor:
        return length_mask(self.lengths, self.hidden.device)


def length_mask(lengths: Sequence[int], device: torch.device) -> Tensor:
    """(rows, longest), true where a row has a value."""
    return torch.arange(max(lengths), device=device) < to_device(torch.tensor(lengths), device)[:, None]


class InputFeatures(Protocol):
    key: str  # in a batch
    extractor: "FeatureExtractionMixin"
    width: int | None  # of a step of the input; None where a step is one sample
    step_seconds: Seconds

    @property
    def min_seconds(self) -> Seconds: ...

    def collate(
        self, clips: Sequence[Samples | Tensor], device: torch.device, noise_seeds: Sequence[int | None] = ()
    ) -> Batch:
        """A tensor is what a user's own processor made of a clip, and reaches the model as it is."""

    def unpadded(self, batch: Batch) -> tuple[Tensor, list[int]]:
        """A batch's values up to its longest row, and each row's length."""


class FrameEncoder(ABC):
    """Drives the parts of a transformers encoder, so that no clip's frames depend on its batch. It owns no weights."""

    base: "PreTrainedModel"
    features: InputFeatures

    @property
    @abstractmethod
    def frame_seconds(self) -> Seconds: ...

    @abstractmethod
    def frames(self, seconds: Seconds) -> int:
        """How many come out."""

    @abstractmethod
    def __call__(self, batch: Batch) -> Frames: ...

    @abstractmethod
    def prepare(self, dropout: float | None) -> None:
        """Fix what never trains, and set the rate of dropout if the user gave one."""

    @abstractmethod
    def activation_bytes(self, seconds: Seconds, frozen: bool) -> float: ...

    @abstractmethod
    def lora_layers(self) -> list[nn.Module]: ...

    @abstractmethod
    def blocks(self) -> Sequence[nn.Module]:
        """As `Network.blocks`."""

    @abstractmethod
    def traceable(self) -> nn.Module:
        """From one unpadded clip, (1, samples), to (1, frames, width)."""

    @property
    def weights(self) -> int:
        return sum(parameter.numel() for parameter in self.base.parameters())

    def faults(self, example: Example) -> Iterator[Problem]:
        if example.seconds is not None and not self.frames(example.seconds):
            yield Problem.error(
                example,
                "audio_too_short",
                f"The audio lasts {example.seconds:.3f} s, and the model needs "
                f"{self.features.min_seconds:.3f} s for a single frame.",
                "Check the recording and its start and end, or leave it out with --skip-bad.",
            )
