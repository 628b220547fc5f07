"""Tiny random-weight wav2vec2-family models, with the real front end's strides."""

import json
import string

import torch
import transformers
from support.speech import SENTENCES, babble

from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.families.learner import Item
from eartune.families.predictor import Input

# As wav2vec2-base-960h has them: markers, the word delimiter, capitals and the apostrophe.
TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase, "'"]


def encoder_config(architecture="wav2vec2", norm="group", **changes):
    """`architecture` is a transformers model type, such as hubert, wavlm or wav2vec2-bert."""
    sizes = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 64,
        "vocab_size": len(TOKENS),
        "initializer_range": 0.1,  # large enough that the output depends on the audio
    }
    if architecture != "wav2vec2-bert":
        sizes |= {"conv_dim": [16] * 7, "num_conv_pos_embedding_groups": 2, "num_conv_pos_embeddings": 16}
    if architecture == "data2vec-audio":
        sizes["num_conv_pos_embeddings"] = 2  # here it counts layers
    elif architecture != "wav2vec2-bert":
        sizes |= {
            "feat_extract_norm": norm,
            "do_stable_layer_norm": norm == "layer",
            "conv_bias": norm == "layer",
        }
    return transformers.AutoConfig.for_model(architecture, **sizes | changes)


def feature_extractor(config):
    if config.model_type == "wav2vec2-bert":
        return transformers.SeamlessM4TFeatureExtractor()
    by_group = getattr(config, "feat_extract_norm", "layer") == "group"
    return transformers.Wav2Vec2FeatureExtractor(return_attention_mask=not by_group)


def save_ctc(folder, architecture="wav2vec2", norm="group", head=True, **changes):
    """Without `head` it is a pretrained-only checkpoint, which has no tokenizer either."""
    config = encoder_config(architecture, norm, **changes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = (transformers.AutoModelForCTC if head else transformers.AutoModel).from_config(config)
        for name, parameter in model.named_parameters():
            if "norm" in name:  # fresh norms are ones and zeros, which would hide a forgotten one
                parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    feature_extractor(config).save_pretrained(folder)
    if head:
        (folder / "vocab.json").write_text(json.dumps({token: number for number, token in enumerate(TOKENS)}))
        transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)


def items(seconds=(1.3, 0.6, 1.0, 0.81), texts=SENTENCES, masked=False):
    return [
        Item(
            Unit((Example(text, seconds=length),), length, noise_seed=row if masked else None),
            babble(length, row),
        )
        for row, (length, text) in enumerate(zip(seconds, texts, strict=False))
    ]


def inputs(seconds=(1.3, 0.6, 1.0, 0.81)):
    return [Input(Example(seconds=length), babble(length, row)) for row, length in enumerate(seconds)]
