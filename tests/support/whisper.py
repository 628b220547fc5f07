"""A tiny random-weight Whisper with a byte-level vocabulary, laid out as the real ones are."""

import json

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken
from tokenizers.pre_tokenizers import ByteLevel
from transformers.models.whisper.tokenization_whisper import LANGUAGES

MERGES = [("Ġ", letter) for letter in "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"]


def whisper_tokenizer():
    pieces = sorted(ByteLevel.alphabet()) + ["".join(pair) for pair in MERGES] + ["<|endoftext|>"]
    tokenizer = transformers.WhisperTokenizer(
        vocab={piece: id for id, piece in enumerate(pieces)}, merges=MERGES
    )
    controls = ["startoftranscript", *list(LANGUAGES)[:99], "translate", "transcribe"]
    controls += ["startoflm", "startofprev", "nocaptions", "notimestamps"]
    tokenizer.add_special_tokens({"extra_special_tokens": [f"<|{name}|>" for name in controls]})
    tokenizer.add_tokens([AddedToken(f"<|{step * 0.02:.2f}|>", normalized=False) for step in range(1501)])
    tokenizer.set_prefix_tokens()
    return tokenizer


def save_whisper(folder, mels=80, english_only=False, dtype="float32", light=False):
    """A `light` encoder has one layer and one head, so a pass over 30 s costs about a third."""
    tokenizer = whisper_tokenizer()
    named = tokenizer.convert_tokens_to_ids
    end = named("<|endoftext|>")
    ids = {"pad_token_id": end, "bos_token_id": end, "eos_token_id": end}
    ids["decoder_start_token_id"] = named("<|startoftranscript|>")
    config = transformers.WhisperConfig(
        vocab_size=len(tokenizer),
        num_mel_bins=mels,
        d_model=32,
        encoder_layers=1 if light else 2,
        decoder_layers=2,
        encoder_attention_heads=1 if light else 2,
        decoder_attention_heads=2,
        encoder_ffn_dim=64,
        decoder_ffn_dim=64,
        init_std=0.2,  # large enough that the audio changes the text
        begin_suppress_tokens=None,
        **ids,
    )
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(config).to(getattr(torch, dtype))
    languages = {
        "lang_to_id": {f"<|{code}|>": named(f"<|{code}|>") for code in list(LANGUAGES)[:99]},
        "task_to_id": {task: named(f"<|{task}|>") for task in ("transcribe", "translate")},
    }
    model.generation_config = transformers.GenerationConfig(
        max_length=448,
        is_multilingual=not english_only,
        no_timestamps_token_id=named("<|notimestamps|>"),
        suppress_tokens=[named('"'), named("("), *range(end + 1, named("<|notimestamps|>"))],
        begin_suppress_tokens=[named("Ġ"), end],
        alignment_heads=[[1, 0], [1, 1]],
        **ids,
        **({} if english_only else languages),
    )
    for part in (model, tokenizer, transformers.WhisperFeatureExtractor(feature_size=mels)):
        part.save_pretrained(folder)
    return folder


def save_terse_whisper(folder, tokens=10, **keywords):
    """Its texts end after so many `tokens`. Ten hold any of SENTENCES.

    Prefer it where decoding is not the point: `save_whisper` writes up to the limit, and again at 30 s.
    """
    save_whisper(folder, **keywords)
    weights = load_file(folder / "model.safetensors")
    end = json.loads((folder / "config.json").read_text())["eos_token_id"]
    direction = torch.tensor([0.2, -0.2] * 16)
    table = weights["model.decoder.embed_tokens.weight"]
    table[end] = direction
    table[94:256] = table[-1501:] = 0  # stray bytes and timestamps, which would make all texts look alike
    # One position's embedding points at the end token.
    weights["model.decoder.embed_positions.weight"][3 + tokens] = 1000 * direction
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def save_light_whisper(folder, **keywords):
    """The cheapest to train and score: each new set of weights has its padding cached from five passes over 30 s."""
    save_terse_whisper(folder, tokens=12, light=True, **keywords)  # two more, for timestamps
