"""Tiny random-weight text decoders, alone and joined to a speech encoder."""

import string

import torch
import transformers
from support.ctc import encoder_config, feature_extractor
from support.speech import SENTENCES
from tokenizers.pre_tokenizers import ByteLevel

POSITIONS = 48
WORDS = sorted({word for sentence in SENTENCES for word in sentence.split() if len(word) > 1})


def text_tokenizer(decoder):
    if decoder == "bert":
        letters = string.ascii_lowercase
        # As in bert-base, the low ids that a CTC vocabulary would use are reserved ones.
        tokens = [
            "[PAD]",
            *(f"[unused{number}]" for number in range(35)),
            "[UNK]",
            "[CLS]",
            "[SEP]",
            "[MASK]",
        ]
        tokens += [*letters, *(f"##{letter}" for letter in letters), *"'.,[]", *WORDS]
        return transformers.BertTokenizer({token: number for number, token in enumerate(tokens)})
    tokens = sorted(ByteLevel.alphabet())
    merges = [("Ġ", letter) for letter in string.ascii_lowercase] + [("E", "E")]
    tokens += ["".join(pair) for pair in merges]
    if decoder == "gpt2":
        kind, tokens = transformers.GPT2Tokenizer, [*tokens, "<|endoftext|>"]
    else:
        kind, tokens = transformers.RobertaTokenizer, ["<s>", "<pad>", "</s>", "<unk>", *tokens, "<mask>"]
    return kind({token: number for number, token in enumerate(tokens)}, merges)


def text_config(decoder, tokenizer, positions=POSITIONS):
    # Narrower than the encoder for GPT-2, so that the projection between the two is covered too.
    width = 24 if decoder == "gpt2" else 32
    common = {"vocab_size": len(tokenizer), "hidden_size": width, "num_attention_heads": 2}
    if decoder == "bart":
        sizes = {"encoder_layers": 1, "decoder_layers": 2, "decoder_attention_heads": 2, "init_std": 0.3}
        sizes |= {"encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
    else:
        sizes = {"num_hidden_layers": 2, "initializer_range": 0.3}
        end = tokenizer.eos_token_id
        sizes |= (
            {"bos_token_id": end, "eos_token_id": end} if decoder == "gpt2" else {"intermediate_size": 64}
        )
    positions += 2 if decoder == "roberta" else 0
    return transformers.AutoConfig.for_model(decoder, max_position_embeddings=positions, **common, **sizes)


def save_text_model(folder, decoder="bert"):
    """A text model as the hub has it, for `--decoder`: bert, roberta, gpt2 or bart."""
    tokenizer = text_tokenizer(decoder)
    kind = {"gpt2": transformers.AutoModelForCausalLM, "bart": transformers.AutoModel}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = kind.get(decoder, transformers.AutoModelForMaskedLM).from_config(
            text_config(decoder, tokenizer)
        )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def save_encoder_decoder(folder, decoder="bert", positions=POSITIONS, **encoder_changes):
    """A joined model as plain transformers saves one. It reads `positions` tokens."""
    tokenizer, speech = text_tokenizer(decoder), encoder_config(**encoder_changes)
    config = transformers.SpeechEncoderDecoderConfig.from_encoder_decoder_configs(
        speech, text_config(decoder, tokenizer, positions)
    )
    if decoder == "bart":
        config.decoder.encoder_layers = config.decoder.decoder_layers  # or the stock cache is too short
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.SpeechEncoderDecoderModel(config)
    start, end = (
        (tokenizer.cls_token_id, tokenizer.sep_token_id)
        if decoder != "gpt2"
        else [tokenizer.eos_token_id] * 2
    )
    model.generation_config = transformers.GenerationConfig()
    for holder in (model.config, model.generation_config):
        holder.decoder_start_token_id, holder.eos_token_id = start, end
        holder.pad_token_id = end if decoder == "gpt2" else tokenizer.pad_token_id
    for part in (model, tokenizer, feature_extractor(speech)):
        part.save_pretrained(folder)


def save_terse_encoder_decoder(folder, **keywords):
    """Random weights write until their positions run out, so fewer of them are quicker to decode."""
    save_encoder_decoder(folder, positions=14, **keywords)
