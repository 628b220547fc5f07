"""The table of bytes, in Python and compiled, against the tokenizers that it is made from."""

import random

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from support.encoder_decoder import text_tokenizer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from eartune.decoding.spelling import Spelling
from eartune.families.encoder_decoder.spelling import spelling_of
from eartune.families.encoder_decoder.tokens import Tokens
from eartune.runtimes.torchscript.text import Speller

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
FOREIGN = "привет 你好 नमस्ते don't, 😀"


def word_pieces():
    tokenizer = text_tokenizer("bert")
    tokenizer.clean_up_tokenization_spaces = True
    return tokenizer


def sentence_pieces():
    pieces = [
        "<s>",
        "<pad>",
        "</s>",
        "<unk>",
        "▁",
        "▁при",
        "вет",
        "▁你",
        "好",
        "▁a",
        "b",
        "'",
        ".",
        "▁don",
        "t",
    ]
    return transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])


@pytest.mark.parametrize("make", [word_pieces, sentence_pieces, lambda: text_tokenizer("gpt2")])
def test_any_tokens_read_as_their_tokenizer_reads_them(make, tmp_path):
    tokenizer = make()
    tokens = Tokens(tokenizer, *tokenizer.all_special_ids[:1] * 3, positions=64)
    spelling_of(tokens, len(tokenizer)).write(tmp_path)
    spelling = Spelling.read(tmp_path)
    compiled = torch.jit.script(Speller(spelling))
    rng = random.Random(0)
    rows = [rng.choices(range(len(tokenizer)), k=rng.randint(0, 12)) for _ in range(300)]
    for row in [tokens.spell(FOREIGN), tokens.spell("we don't go, it's hot."), *rows]:
        assert bytes(compiled(row)).decode() == spelling.text_of(row) == tokens.text(row)
    assert len({tokens.text(row) for row in rows}) > 100


def test_sentencepiece_falls_back_on_bytes():
    pieces = [("<unk>", 0.0), ("▁a", -1.0), ("▁", -1.0), *((f"<0x{byte:02X}>", -9.0) for byte in range(256))]
    tokenizer = Tokenizer(models.Unigram(pieces, 0, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    spelling = Spelling.observe(tokenizer.decode, [piece for piece, _ in pieces])
    assert spelling.text_of(tokenizer.encode(FOREIGN).ids) == FOREIGN


@pytest.fixture(scope="module")
def byte_speller():
    return torch.jit.script(Speller(Spelling([bytes([byte]) for byte in range(256)])))


EDGES = st.sampled_from(b"\x20\x0a\x41\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe3\xed\xf0\xf4\xf5")


@given(st.lists(st.lists(EDGES, max_size=12), min_size=10, max_size=10))
def test_broken_characters_and_white_space_are_treated_as_python_treats_them(byte_speller, rows):
    for row in rows:
        assert bytes(byte_speller(row)).decode() == bytes(row).decode(errors="replace").strip()
