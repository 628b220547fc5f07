"""Joining a pretrained speech encoder to a pretrained text model."""

from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import torch
import transformers
from torch import nn

from eartune.errors import ModelError
from eartune.families.encoder_decoder.decoder import require_decoder
from eartune.models.source import Source, find_source
from eartune.models.wav2vec2.encoder import load_pretrained, require_supported
from eartune.options import LoadOptions

# What a text model's checkpoint may lack: cross-attention, and the head of one that was saved without it.
NEW_IN_DECODER = ("crossattention", "ln_cross_attn", r"^cls\.", r"^lm_head\.")


class Joined(NamedTuple):
    model: transformers.PreTrainedModel
    tokenizer: transformers.PreTrainedTokenizerBase
    lacking: set[str]  # the names of the tensors that start untrained


def join(source: Source, options: LoadOptions) -> Joined:
    require_supported(source.config)
    text = find_source(str(options.decoder), replace(options, decoder=None))
    require_decoder(text.config)
    tokenizer = text.load_tokenizer()
    encoder, new_in_encoder = _encoder(source, options.length_adapter)
    with nullcontext() if options.weights else torch.device("meta"):
        decoder, new_in_decoder = _decoder(text)
        model = transformers.SpeechEncoderDecoderModel(encoder=encoder, decoder=decoder)
    # The text model's own generation settings, such as forced tokens, were for another job.
    model.generation_config = transformers.GenerationConfig()
    lacking = {f"encoder.{key}" for key in new_in_encoder} | {f"decoder.{key}" for key in new_in_decoder}
    lacking |= {name for name, _ in model.named_parameters() if name.startswith("enc_to_dec_proj")}
    if any(key.startswith("adapter") for key in new_in_encoder):
        _start_as_average(encoder.adapter)
    return Joined(model, tokenizer, lacking)


def _encoder(source: Source, length_adapter: bool) -> tuple[transformers.PreTrainedModel, set[str]]:
    config, may_lack = source.config, []
    if length_adapter and not getattr(config, "add_adapter", False):
        if not hasattr(type(config)(), "add_adapter"):
            raise ModelError(
                f"transformers has no length adapter for a {config.model_type} model, and could not load the "
                "result. Leave --length-adapter out, or use wav2vec2, WavLM or w2v-BERT."
            )
        config.add_adapter, config.output_hidden_size = True, config.hidden_size
        may_lack.append(r"^adapter\.")
    return load_pretrained(source, transformers.AutoModel, may_lack)


def _decoder(text: Source) -> tuple[transformers.PreTrainedModel, set[str]]:
    config = text.config
    if config.is_encoder_decoder:
        # BART's checkpoints keep one embedding table, under a name that its decoder alone does not look for.
        whole, _ = text.load_model(transformers.AutoModel)
        config.encoder_layers = config.decoder_layers  # transformers sizes the decoder's cache by the former
        decoder = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
        decoder.model.decoder.load_state_dict(whole.decoder.state_dict())
        return decoder, set()
    config.is_decoder = config.add_cross_attention = True
    return text.load_model(transformers.AutoModelForCausalLM, may_lack=NEW_IN_DECODER)


@torch.no_grad()
def _start_as_average(adapter: transformers.PreTrainedModel) -> None:
    """Make each new layer average its frames, so that the decoder gets the encoder's features at once."""
    for layer in adapter.layers:
        conv = layer.conv if hasattr(layer, "conv") else layer.residual_conv
        width, kernel = conv.in_channels, conv.kernel_size[0]
        nn.init.zeros_(conv.weight)
        nn.init.zeros_(conv.bias)
        # The other half of the channels are gates, which at zero let a half through.
        conv.weight[:width].diagonal().fill_(2 / kernel)
