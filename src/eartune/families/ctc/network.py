"""A wav2vec2-family encoder under a linear head."""

from collections.abc import Sequence

from torch import Tensor, nn

from eartune.families.predictor import Input
from eartune.families.waveform import WaveformNetwork
from eartune.models.batch import Batch
from eartune.models.wav2vec2.encoder import Frames


class CtcNetwork(WaveformNetwork):
    def forward(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Frames:
        """Each frame's logits."""
        frames = self._frames(batch) if encoded is None else Frames.of(encoded)
        return Frames(self.model.lm_head(self.model.dropout(frames.hidden)).float(), frames.lengths)

    def _frames(self, batch: Batch) -> Frames:
        return self.encoder.shorten(self.encoder.encode(batch))

    def frame_logits(self, inputs: Sequence[Input]) -> list[Tensor]:
        return self(self.batch_of(inputs)).clips()

    def activation_bytes(self, extent: float) -> float:
        logits = 3 * 4 * self.model.config.vocab_size * extent / self.encoder.frame_seconds
        return self.encoder.activation_bytes(extent, self.encoder_frozen) + logits

    def frozen_part(self) -> list[nn.Module]:
        return [self.encoder.base]

    def encode_frozen(self, batch: Batch) -> list[Tensor]:
        return self._frames(batch).clips()

    def lora_layers(self) -> list[nn.Module]:
        return self.encoder.lora_layers()
