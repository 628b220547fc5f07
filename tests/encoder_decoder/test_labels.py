"""Rows that an encoder-decoder cannot learn from, and labels from the wrong tokenizer."""

import math

import pytest
import torch
import transformers
from support.ctc import inputs, items, save_ctc
from support.encoder_decoder import POSITIONS, save_encoder_decoder

from eartune.data.example import Example
from eartune.decoding.hypothesis import Hypothesis
from eartune.errors import DataError
from eartune.families.registry import load_family
from eartune.options import DecodeOptions, LoadOptions, TrainSettings

every_decoder = pytest.mark.parametrize("decoder", ["bert", "roberta", "gpt2", "bart"])


def load(tiny, decoder="bert"):
    return load_family(tiny(save_encoder_decoder, decoder=decoder), LoadOptions(device="cpu"))


def faults(family, text="a cat", seconds=1.0):
    return list(family.learner.faults(Example(text, seconds=seconds), TrainSettings()))


@every_decoder
def test_the_longest_text_trains_and_one_more_token_is_named(tiny, decoder):
    family, longest = load(tiny, decoder), " ".join("a" * (POSITIONS - 1))
    assert faults(family, longest) == []
    loss = family.learner.loss(family.learner.collate(items([1.0], [longest]), family.device))
    assert loss.count == POSITIONS
    (fault,) = faults(family, longest + " a")
    assert (fault.kind, fault.severity) == ("too_many_tokens", "error")
    assert "eartune segment" in fault.fix


def test_long_audio_and_text_that_the_tokenizer_spoils_are_named(tiny):
    family = load(tiny)
    assert faults(family, "Don't, A CAT.", 30.0) == []
    assert "eartune segment" in faults(family, seconds=31.0)[0].fix
    assert faults(family, seconds=0.01)[0].kind == "audio_too_short"
    assert "cannot spell 'кот'" in faults(family, "a кот")[0].message
    (fault,) = faults(family, "schön")
    assert (fault.severity, fault.message) == (
        "warning",
        "The decoder's tokenizer changes the text to 'schon'.",
    )


@every_decoder
def test_own_labels_are_read_and_a_ctc_tokenizers_are_refused(tiny, decoder):
    family = load(tiny, decoder)
    own = family.tokens.tokenizer("see the book").input_ids
    assert family.learner.decode_labels([*own, family.tokens.pad, -100]) == "see the book"
    with pytest.raises(DataError, match="hold the id 9999"):
        family.learner.decode_labels([9999, *own])
    if decoder != "gpt2":  # whose tiny vocabulary, unlike the real one, spells any punctuation that way
        letters = transformers.AutoTokenizer.from_pretrained(tiny(save_ctc))("SEE THE BOOK").input_ids
        with pytest.raises(DataError, match="not made with the decoder's tokenizer"):
            family.learner.decode_labels(letters)
        with pytest.raises(DataError, match="do not end in its end token"):
            family.learner.decode_labels(own[1:-1])


def test_reserved_tokens_betray_another_bert(tiny):
    family = load(tiny)
    with pytest.raises(DataError, match=r"\[unused4\]"):
        family.learner.decode_labels([family.tokens.start, 5, family.tokens.end])


@every_decoder
def test_text_that_looks_like_the_end_token_is_only_text(tiny, decoder):
    tokens = load(tiny, decoder).tokens
    assert tokens.end not in tokens.spell(f"a {tokens.tokenizer.convert_ids_to_tokens(tokens.end)} b")


def test_capitals_are_lowered_for_a_cased_decoder(tiny):
    family = load(tiny, "gpt2")
    assert family.tokens.spell("A CAT") != family.tokens.spell("a cat")
    family.learner.prepare([Example("A CAT")], TrainSettings(), 10)
    assert family.tokens.spell("A CAT") == family.tokens.tokenizer("a cat").input_ids


def test_a_words_confidence_comes_from_its_own_tokens(tiny):
    family = load(tiny)
    tokens = family.tokens
    ids = tokens.spell("we can't go")  # we c ##a ##n ' t go
    words = family.reader._words(Hypothesis(ids, [math.log(chance) for chance in (0.9, *[0.5] * 5, 0.2)]))
    assert [(word.word, round(word.confidence, 6)) for word in words] == [
        ("we", 0.9),
        ("can't", 0.5),
        ("go", 0.2),
    ]


def test_a_loop_and_the_length_limit_stop_decoding(tiny):
    family = load(tiny)
    with torch.no_grad():
        family.model.get_output_embeddings().bias[family.tokens.spell("cat")] = 100
    (looped,) = family.predict(inputs([1.0]), DecodeOptions())
    assert (looped.text, looped.stopped) == ("cat", "loop")
    family.tokens.room = 3
    (cut,) = family.predict(inputs([1.0]), DecodeOptions())
    assert (cut.text, cut.stopped) == ("cat cat cat", "length")
