"""An encoder under a linear head."""

from collections.abc import Sequence

from torch import Tensor, nn

from eartune.families.predictor import Input
from eartune.families.waveform import WaveformNetwork
from eartune.models.batch import Batch
from eartune.models.frames import FrameEncoder, Frames


class CtcNetwork(WaveformNetwork[FrameEncoder]):
    @property
    def head(self) -> nn.Module:
        return self.model.lm_head

    def score(self, hidden: Tensor) -> Tensor:
        return self.head(self.model.dropout(hidden))

    def forward(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Frames:
        """Each frame's logits."""
        frames = self.encoder(batch) if encoded is None else Frames.of(encoded)
        return Frames(self.score(frames.hidden).float(), frames.lengths)

    def frame_logits(self, inputs: Sequence[Input]) -> list[Tensor]:
        return self(self.batch_of(inputs)).clips()

    def activation_bytes(self, extent: float) -> float:
        logits = 3 * 4 * self.model.config.vocab_size * extent / self.encoder.frame_seconds
        return self.encoder.activation_bytes(extent, self.encoder_frozen) + logits

    def frozen_part(self) -> list[nn.Module]:
        return [self.encoder.base]

    def encode_frozen(self, batch: Batch) -> list[Tensor]:
        return self.encoder(batch).clips()

    def lora_layers(self) -> list[nn.Module]:
        return self.encoder.lora_layers()
