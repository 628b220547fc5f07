"""Models of real size with random weights and made-up vocabularies, for a machine that downloads nothing."""

import json
import string
from functools import partial
from itertools import islice, product
from pathlib import Path

import torch
import transformers
from tokenizers import AddedToken, Tokenizer
from tokenizers.models import BPE
from tokenizers.pre_tokenizers import ByteLevel, Metaspace
from transformers.models.whisper.tokenization_whisper import LANGUAGES

TINY_ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def words(count: int) -> list[str]:
    """Strings of letters, the shortest first, so that every word of three letters is one token."""
    spellings = (
        letters for length in range(1, 5) for letters in product(string.ascii_lowercase, repeat=length)
    )
    return ["".join(letters) for letters in islice(spellings, count)]


def whisper(folder: Path, tiny: bool, turbo: bool = False) -> None:
    """The size of whisper-small, or of whisper-large-v3-turbo."""
    merged = ["Ġ" + word for word in words(50_257 - 256)]
    pieces = [*sorted(ByteLevel.alphabet()), *merged, "<|endoftext|>"]
    vocabulary = {piece: id for id, piece in enumerate(pieces)}
    tokenizer = transformers.WhisperTokenizer(
        vocab=vocabulary, merges=[(word[:-1], word[-1]) for word in merged]
    )
    languages, tasks = list(LANGUAGES)[:99], ["translate", "transcribe"]
    controls = [
        "startoftranscript",
        *languages,
        *tasks,
        "startoflm",
        "startofprev",
        "nocaptions",
        "notimestamps",
    ]
    tokenizer.add_special_tokens({"extra_special_tokens": [f"<|{name}|>" for name in controls]})
    tokenizer.add_tokens([AddedToken(f"<|{step / 50:.2f}|>", normalized=False) for step in range(1501)])
    tokenizer.set_prefix_tokens()

    id_of = {name: tokenizer.convert_tokens_to_ids(f"<|{name}|>") for name in [*controls, "endoftext"]}
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), id_of["endoftext"])
    ids["decoder_start_token_id"] = id_of["startoftranscript"]
    width, layers, heads = (32, 2, 2) if tiny else (1280, 32, 20) if turbo else (768, 12, 12)
    sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
    both = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    if turbo:
        both |= {"decoder_layers": min(layers, 4), "num_mel_bins": 128}
    config = transformers.WhisperConfig(vocab_size=len(tokenizer), d_model=width, **both, **ids)
    model = transformers.WhisperForConditionalGeneration(config)
    model.generation_config = transformers.GenerationConfig(
        max_length=config.max_target_positions,
        is_multilingual=True,
        no_timestamps_token_id=id_of["notimestamps"],
        lang_to_id={f"<|{code}|>": id_of[code] for code in languages},
        task_to_id={task: id_of[task] for task in tasks},
        **ids,
    )
    for part in (model, tokenizer, transformers.WhisperFeatureExtractor(config.num_mel_bins)):
        part.save_pretrained(folder)


def wav2vec2(folder: Path, tiny: bool) -> None:
    """The size of wav2vec2-base."""
    letters = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]
    (folder / "vocab.json").write_text(json.dumps({letter: id for id, letter in enumerate(letters)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"))
    sizes = TINY_ENCODER | {"conv_dim": (16,) * 7} if tiny else {}
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=len(letters), **sizes))
    for part in (model, tokenizer, transformers.Wav2Vec2FeatureExtractor()):
        part.save_pretrained(folder)


def bert(folder: Path, tiny: bool) -> None:
    """The size of BERT-base."""
    config = transformers.BertConfig(**(TINY_ENCODER if tiny else {}))
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = specials + words(config.vocab_size - len(specials))
    vocabulary = {piece: id for id, piece in enumerate(pieces)}
    tokenizer = transformers.BertTokenizer(vocab=vocabulary, model_max_length=config.max_position_embeddings)
    for part in (transformers.BertForPreTraining(config), tokenizer):
        part.save_pretrained(folder)


def parakeet(folder: Path, tiny: bool) -> None:
    """The size of parakeet-tdt-0.6b-v3."""
    merged = ["▁" + word for word in words(8192 - 29)]
    pieces = ["<unk>", "<pad>", "▁", *string.ascii_lowercase, *merged]
    vocabulary = {piece: id for id, piece in enumerate(pieces)}
    backend = Tokenizer(BPE(vocabulary, [(word[:-1], word[-1]) for word in merged], unk_token="<unk>"))
    backend.pre_tokenizer = Metaspace()
    backend.add_special_tokens(["<blank>"])
    tokenizer = transformers.ParakeetTokenizer(tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>")
    encoder = {"num_mel_bins": 128} | (TINY_ENCODER if tiny else {})
    model = transformers.ParakeetForTDT(
        transformers.ParakeetTDTConfig(encoder_config=encoder, pad_token_id=1)
    )
    processor = transformers.ParakeetProcessor(transformers.ParakeetFeatureExtractor(128), tokenizer)
    for part in (model, processor):
        part.save_pretrained(folder)


BUILDERS = {
    "whisper": whisper,
    "turbo": partial(whisper, turbo=True),
    "parakeet": parakeet,
    "wav2vec2": wav2vec2,
    "bert": bert,
}


def build(role: str, folder: Path, tiny: bool) -> None:
    torch.manual_seed(0)
    folder.mkdir(parents=True)
    BUILDERS[role](folder, tiny)
