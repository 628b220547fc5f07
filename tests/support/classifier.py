"""Tiny random-weight text models with real tokenizer classes, and texts that they can learn to sort."""

import csv
import random
import string

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

TOPICS = {
    "animals": ["cat", "dog", "horse", "bird"],
    "food": ["bread", "soup", "rice", "apple"],
    "weather": ["rain", "snow", "wind", "sun"],
}
FILLERS = ["the", "a", "we", "see", "like", "some", "more", "today", "here", "and"]
WORDS = [*FILLERS, *(word for words in TOPICS.values() for word in words)]
CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
POSITIONS = 64  # tokens that each model reads; XLNet has no limit

ARCHITECTURES = ("bert", "distilbert", "roberta", "xlnet", "gpt2", "bart")
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_BERT = {**_SIZES, "intermediate_size": 64, "max_position_embeddings": POSITIONS}


def _word_pieces(kind=transformers.BertTokenizer):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *CHARACTERS]
    pieces = dict.fromkeys([*pieces, *(f"##{character}" for character in CHARACTERS)])
    return kind(vocab={piece: index for index, piece in enumerate(pieces)})


def _byte_pairs(kind=transformers.RobertaTokenizer, special=("<s>", "<pad>", "</s>", "<unk>", "<mask>")):
    merges = list(dict.fromkeys((f"Ġ{word[:end]}", word[end]) for word in WORDS for end in range(len(word))))
    pieces = [*special, *sorted(ByteLevel.alphabet()), *map("".join, merges)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    return kind(vocab=vocabulary, merges=merges, add_prefix_space=True)


def _unigrams():
    special = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"]
    pieces = [*special, *(f"▁{word}" for word in WORDS), "▁", *CHARACTERS]
    return transformers.XLNetTokenizer(vocab=[(piece, -1.0) for piece in pieces])


def _parts(architecture):
    match architecture:
        case "distilbert":
            sizes = {**_SIZES, "hidden_dim": 64, "max_position_embeddings": POSITIONS}
            return _word_pieces(transformers.DistilBertTokenizer), sizes
        case "roberta":
            return _byte_pairs(), {**_BERT, "max_position_embeddings": POSITIONS + 2}
        case "xlnet":
            return _unigrams(), {"d_model": 32, "n_layer": 2, "n_head": 2, "d_head": 16, "d_inner": 64}
        case "gpt2":
            sizes = {**_SIZES, "n_positions": POSITIONS, "bos_token_id": 0, "eos_token_id": 0}
            return _byte_pairs(transformers.GPT2Tokenizer, ["<|endoftext|>"]), sizes
        case "bart":
            stack = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
            sizes = {
                f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in stack.items()
            }
            return _byte_pairs(), {
                **sizes,
                "d_model": 32,
                "max_position_embeddings": POSITIONS,
                "init_std": 0.1,
            }
        case _:
            return _word_pieces(), {**_BERT, "pad_token_id": 0}


def save_classifier(folder, architecture="bert", labels=None, **settings):
    """With `labels`, a classifier of those classes. Without, a base model that has no head."""
    tokenizer, sizes = _parts(architecture)
    # Wider than the usual 0.02, so that random weights give each text clearly its own logits.
    sizes = {"vocab_size": len(tokenizer), "initializer_range": 0.1, **sizes, **settings}
    config = transformers.AutoConfig.for_model(architecture, **sizes)
    loader = transformers.AutoModel
    if labels is not None:
        from eartune.families.classifier.labels import write_labels

        write_labels(config, list(labels))
        loader = transformers.AutoModelForSequenceClassification
    with torch.random.fork_rng():
        torch.manual_seed(0)
        loader.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def labelled_texts(rows=24, seed=0):
    """(text, topic) tuples of 2 to 9 words, the three topics in turn."""
    rng = random.Random(seed)
    texts = []
    for row in range(rows):
        topic = list(TOPICS)[row % len(TOPICS)]
        words = rng.choices(FILLERS, k=rng.randint(0, 7)) + rng.choices(TOPICS[topic], k=2)
        rng.shuffle(words)
        texts.append((" ".join(words), topic))
    return texts


def write_texts(folder, rows=24, name="train.csv", seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *labelled_texts(rows, seed)])
    return folder / name
