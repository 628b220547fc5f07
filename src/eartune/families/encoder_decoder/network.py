"""A wav2vec2-family encoder under a text decoder."""

from collections.abc import Sequence

from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from eartune.families.encoder_decoder.decoder import DecoderStepper, Memory, TextDecoder
from eartune.families.predictor import Input
from eartune.families.waveform import WaveformNetwork
from eartune.models.batch import IGNORED, Batch
from eartune.models.blocks import stock_blocks
from eartune.models.frames import Frames
from eartune.models.masks import masks_unread
from eartune.models.transfer import selected, to_device
from eartune.models.wav2vec2.encoder import SpeechEncoder

TOKENS_PER_SECOND = 6  # generous for speech; only to estimate memory


class EncoderDecoderNetwork(WaveformNetwork[SpeechEncoder]):
    def __init__(self, model: PreTrainedModel, encoder: SpeechEncoder) -> None:
        super().__init__(model, encoder)
        self.decoder = TextDecoder(model.decoder)

    @property
    def projection(self) -> nn.Module:
        """transformers adds one only where the encoder's and the decoder's widths differ."""
        return getattr(self.model, "enc_to_dec_proj", None) or nn.Identity()

    def forward(self, batch: Batch, encoded: Sequence[Tensor] | None = None) -> Tensor:
        """(labelled positions, vocabulary)."""
        memory = self.memory(self.encoder.encode(batch) if encoded is None else Frames.of(encoded))
        tokens = to_device(batch["decoder_input_ids"], memory.hidden.device)
        with masks_unread(tokens.device):
            states = self.decoder.states(tokens, memory)
        return self.decoder.project(selected(states, batch["labels"] != IGNORED))

    def memory(self, frames: Frames) -> Memory:
        frames = self.encoder.shorten(frames)
        return Memory(self.projection(frames.hidden), frames.mask())

    def encode(self, inputs: Sequence[Input]) -> Memory:
        return self.memory(self.encoder.encode(self.batch_of(inputs)))

    def stepper(self, encoded: Memory) -> DecoderStepper:
        return DecoderStepper(self.decoder, encoded)

    def activation_bytes(self, extent: float) -> float:
        decoder = self.decoder.activation_bytes(2 + TOKENS_PER_SECOND * extent, self.encoder.frames(extent))
        return self.encoder.activation_bytes(extent, self.encoder_frozen) + decoder

    def blocks(self) -> Sequence[nn.Module]:
        return [*self.encoder.blocks(), *stock_blocks(self.model.decoder, self.decoder.layers)]

    def frozen_part(self) -> list[nn.Module]:
        return [part for part in self.encoder.base.children() if part is not self.encoder.adapter]

    def encode_frozen(self, batch: Batch) -> list[Tensor]:
        return self.encoder.encode(batch).clips()

    def lora_layers(self) -> list[nn.Module]:
        body = self.model.decoder.base_model.modules()
        return [*self.encoder.lora_layers(), *(part for part in body if isinstance(part, nn.Linear | Conv1D))]
