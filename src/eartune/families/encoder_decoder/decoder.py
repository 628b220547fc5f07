"""A text model as a decoder: its body and its projection apart, and one cached step at a time."""

import inspect
from typing import NamedTuple

from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache, PretrainedConfig, PreTrainedModel

from eartune.errors import ModelError

# Each architecture's projection onto the vocabulary.
HEADS = {
    "bert": "cls",
    "roberta": "lm_head",
    "xlm-roberta": "lm_head",
    "camembert": "lm_head",
    "gpt2": "lm_head",
    "bart": "lm_head",
}
COUNTED_FROM_PAD = ("roberta", "xlm-roberta", "camembert")  # their first position follows the pad id


class Memory(NamedTuple):
    """What the decoder attends to."""

    hidden: Tensor  # (rows, frames, width)
    mask: Tensor  # (rows, frames), true for real frames


def require_decoder(config: PretrainedConfig) -> None:
    if config.model_type not in HEADS:
        raise ModelError(
            f"{config.name_or_path or 'The decoder'} is a {config.model_type} model, which eartune cannot "
            "use as a decoder. It takes BERT, RoBERTa (XLM-R and CamemBERT too), GPT-2 and BART."
        )


class TextDecoder:
    def __init__(self, model: PreTrainedModel) -> None:
        require_decoder(model.config)
        self.model, self.config = model, model.config
        # transformers renamed this argument within the versions that eartune supports.
        arguments = inspect.signature(model.forward).parameters
        self._cache_argument = "cache" if "cache" in arguments else "past_key_values"

    @property
    def positions(self) -> int:
        skipped = self.config.pad_token_id + 1 if self.config.model_type in COUNTED_FROM_PAD else 0
        return self.config.max_position_embeddings - skipped

    @property
    def layers(self) -> int:
        config = self.config
        return config.decoder_layers if config.model_type == "bart" else config.num_hidden_layers

    @property
    def vocabulary_size(self) -> int:
        return self.config.vocab_size

    def states(self, tokens: Tensor, memory: Memory, cache: EncoderDecoderCache | None = None) -> Tensor:
        """Padding on the right needs no mask: no real token looks ahead to it."""
        seen = cache.get_seq_length() if cache is not None else 0
        return self.model.base_model(
            input_ids=tokens,
            attention_mask=tokens.new_ones(tokens.shape[0], seen + tokens.shape[1]),
            encoder_hidden_states=memory.hidden,
            encoder_attention_mask=memory.mask,
            use_cache=cache is not None,
            **{self._cache_argument: cache},
        )[0]

    def project(self, states: Tensor) -> Tensor:
        return getattr(self.model, HEADS[self.config.model_type])(states).float()

    def activation_bytes(self, tokens: float, frames: float) -> float:
        config = self.config
        layer = (26 * tokens + 2 * frames) * config.hidden_size
        layer += 3 * config.num_attention_heads * tokens * (tokens + frames)
        return 4 * (self.layers * layer + 3 * tokens * config.vocab_size)


class DecoderStepper:
    def __init__(self, decoder: TextDecoder, memory: Memory) -> None:
        self.decoder, self.memory = decoder, memory
        self.cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

    def step(self, tokens: Tensor) -> Tensor:
        states = self.decoder.states(tokens.to(self.memory.mask.device), self.memory, self.cache)
        return self.decoder.project(states[:, -1])

    def keep(self, rows: Tensor) -> None:
        rows = rows.to(self.memory.mask.device)
        self.cache.reorder_cache(rows)
        self.memory = Memory(self.memory.hidden[rows], self.memory.mask[rows])
