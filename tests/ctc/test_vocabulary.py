"""The vocabulary is kept, extended or built, the run says which, and no character is lost in silence."""

import json
import logging
import shutil

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from support.ctc import TOKENS, inputs, items, save_ctc

from eartune.data.example import Example
from eartune.errors import DataError, ModelError
from eartune.families.ctc.family import CtcFamily
from eartune.families.registry import load_family
from eartune.families.vocabulary.characters import Vocabulary
from eartune.families.vocabulary.head import plan_head
from eartune.models.batch import padded_labels
from eartune.models.source import Processor
from eartune.options import DecodeOptions, LoadOptions, TrainSettings

CAPITALS = Vocabulary(tuple(TOKENS), 0)


@pytest.fixture(autouse=True)
def notes(caplog):
    caplog.set_level(logging.INFO, "eartune")


def load(folder):
    return load_family(folder, LoadOptions(device="cpu"))


def prepared(folder, texts, **settings):
    family = load(folder)
    family.learner.prepare([Example(text) for text in texts], TrainSettings(**settings), 10)
    return family


def logits(family, **options):
    return family.predict(inputs([0.8]), DecodeOptions(logits=True, **options))[0].logits


def test_lower_case_text_keeps_a_vocabulary_of_capitals(tiny, caplog):
    folder = tiny(save_ctc)
    family = prepared(folder, ["see the book", "it's hot"])
    assert (
        family.reader.spell("see the book")
        == transformers.AutoTokenizer.from_pretrained(folder)("SEE THE BOOK").input_ids
    )
    assert "are kept" in caplog.text
    assert "upper case" in caplog.text
    np.testing.assert_array_equal(logits(family), logits(load(folder)))
    assert family.predict(inputs([0.8]), DecodeOptions())[0].text.islower()
    assert family.network.new_parts() == []


def test_missing_letters_extend_the_head_and_leave_its_rows(tiny, caplog):
    folder = tiny(save_ctc)
    family = prepared(folder, ["die straße ist schön", "a|b"])
    assert family.reader.vocabulary.tokens == (*TOKENS, "Ö", "ß")
    assert "extended by what they lack: Ö ß" in caplog.text
    assert "vertical bar" in caplog.text
    before, after = logits(load(folder)), logits(family)
    np.testing.assert_allclose(after[:, : len(TOKENS)], before, atol=1e-6)
    np.testing.assert_array_equal(after.argmax(1), before.argmax(1))
    assert family.learner.decode_labels(family.reader.spell("Straße scho\u0308n")) == "straße schön"
    assert family.network.new_parts() == [family.model.lm_head]


@pytest.mark.parametrize(("head", "reason"), [(False, "has no CTC head"), (True, "lacks 100% of")])
def test_no_head_or_another_script_builds_a_vocabulary(tiny, caplog, head, reason):
    family = prepared(tiny(save_ctc, head=head), ["Да|нет", "нет, да!"])
    assert family.reader.vocabulary.tokens == ("<pad>", "<unk>", "|", *"адент")
    assert reason in caplog.text
    assert "is built" in caplog.text
    assert family.model.lm_head.out_features == family.model.config.vocab_size == 8


def test_a_headless_checkpoint_keeps_a_tokenizer_that_serves(tiny, tmp_path, caplog):
    shutil.copytree(tiny(save_ctc, head=False), tmp_path, dirs_exist_ok=True)
    transformers.AutoTokenizer.from_pretrained(tiny(save_ctc)).save_pretrained(tmp_path)
    assert load(tmp_path).learner.decode_labels([TOKENS.index(letter) for letter in "BOOK"]) == "BOOK"
    assert prepared(tmp_path, ["BOOK"]).reader.vocabulary.tokens == tuple(TOKENS)
    assert "a new head is built" in caplog.text


def test_a_headless_checkpoint_says_that_it_cannot_transcribe(tiny):
    family = load(tiny(save_ctc, head=False))
    assert not family.learner.can_score([])
    with pytest.raises(ModelError, match=r"no CTC head.*eartune train"):
        family.predict(inputs(), DecodeOptions())


@pytest.mark.parametrize(
    ("keywords", "texts"),
    [
        ({}, ["a cat"]),
        ({}, ["schöne straße"]),
        ({"head": False, "architecture": "hubert"}, ["größer als 5 %", "x|y"]),
        ({"head": False, "architecture": "wav2vec2-bert"}, ["नमस्ते दुनिया"]),
    ],
)
def test_the_saved_folder_works_in_a_plain_pipeline(tiny, tmp_path, keywords, texts):
    family = prepared(tiny(save_ctc, **keywords), texts, dropout=0.0)
    with torch.no_grad():  # a trained model does not emit markers, which the pipeline would print
        markers = [
            number for number, piece in enumerate(family.reader.vocabulary.pieces) if number and not piece
        ]
        family.model.lm_head.bias[markers] = -100
    family.save(tmp_path)
    ids = json.loads((tmp_path / "vocab.json").read_text(encoding="utf-8"))
    assert sorted(ids.values()) == list(range(family.model.lm_head.out_features))
    assert len(transformers.AutoProcessor.from_pretrained(tmp_path).tokenizer) == len(ids)
    assert json.loads((tmp_path / "config.json").read_text())["layerdrop"] == 0.1

    (row,) = inputs([1.0])
    text = family.predict([row], DecodeOptions())[0].text
    assert text
    plain = transformers.pipeline("automatic-speech-recognition", str(tmp_path), device="cpu")
    assert plain(row.samples)["text"].split() == text.split()
    assert load(tmp_path).predict([row], DecodeOptions())[0].text == text


@pytest.mark.parametrize(
    ("text", "taught"),
    [
        ("Well-known, isn’t it?", "WELL KNOWN ISN'T IT"),
        ("'quoted'  and\tspaced\n", "QUOTED AND SPACED"),
        ("a|b | c", "A B C"),
        ("soft\u00adhyphen", "SOFTHYPHEN"),
        ("50% of $5", "50% OF $5"),
        ("你好，「世界」。", "你好世界"),
        ("किताब। कमल", "किताब कमल"),
        ("...", ""),
    ],
)
def test_punctuation_is_not_taught(text, taught):
    assert CAPITALS.written(text) == taught


def test_a_vocabulary_with_both_cases_and_punctuation_keeps_them():
    assert Vocabulary.empty().extended([*"abAB,"]).written("Ab, ba!") == "Ab, ba"


def test_turkish_keeps_its_two_letters_i():
    assert Vocabulary.empty().written("IŞIK İz", "tr") == "ışık iz"
    assert CAPITALS.written("ışık iz", "tr") == "IŞIK İZ"
    assert Vocabulary.empty().written("IT") == "it"


def test_numerals_and_punctuation_are_reported(tiny, caplog):
    prepared(tiny(save_ctc), ["gate 42, please!"])
    assert "numerals" in caplog.text
    assert "has no sound: ! ," in caplog.text


@given(st.lists(st.text(max_size=20), min_size=1, max_size=4), st.sampled_from([None, CAPITALS]))
def test_any_text_is_spelt_whole_by_the_planned_vocabulary(texts, current):
    plan = plan_head(current, None if current else "No head", [Example(text) for text in texts], None)
    tokens = plan.vocabulary.tokens
    assert len(set(tokens)) == len(tokens)
    for text in texts:
        assert len(plan.vocabulary.spell(text)) == len(plan.vocabulary.written(text))


def test_unknown_characters_warn_at_first_and_fail_once_the_vocabulary_is_fixed(tiny):
    def found(family):
        return [
            (fault.kind, fault.severity)
            for fault in family.learner.faults(Example("café", seconds=1.0), TrainSettings())
        ]

    assert found(load(tiny(save_ctc))) == [("unknown_characters", "warning")]
    assert found(prepared(tiny(save_ctc), ["tea"])) == [("unknown_characters", "error")]
    assert found(prepared(tiny(save_ctc), ["thé"])) == []


def test_labels_are_read_uncollapsed_and_foreign_ones_refused(tiny):
    family = load(tiny(save_ctc))
    assert (
        family.learner.decode_labels([*family.learner.tokenizer("BOOK ALL").input_ids, 0, -100]) == "BOOK ALL"
    )
    with pytest.raises(DataError, match="id 2338"):
        family.learner.decode_labels([2338, 102])
    with pytest.raises(DataError, match="another case"):
        family.learner.decode_labels(family.learner.tokenizer("book all").input_ids)


def test_wrap_mends_the_blank_and_predicts_ids_that_survive_collapsing(tiny):
    folder = tiny(save_ctc)
    model = transformers.AutoModelForCTC.from_pretrained(folder, pad_token_id=7)
    model.lm_head.bias.data[[0, TOKENS.index("O")]] = 2.0  # mostly O and blank, so letters repeat
    processor = transformers.AutoProcessor.from_pretrained(folder)
    family = CtcFamily.wrap(model, Processor(processor.tokenizer, processor.feature_extractor))
    assert model.config.pad_token_id == 0
    collated = family.network.inputs_of(family.learner.collate(items(), family.device))
    ids = padded_labels([row.tokens for row in family.predict(collated, DecodeOptions(logits=True))])
    texts = [row.text for row in family.predict(inputs(), DecodeOptions())]
    assert "OO" in texts[0]
    assert [family.learner.decode_labels(row) for row in ids.tolist()] == texts
    assert [text.split() for text in processor.batch_decode(ids.clamp(min=0))] == [
        text.split() for text in texts
    ]


def test_mms_takes_the_adapter_and_vocabulary_of_its_language(tmp_path):
    base, saved = tmp_path / "base", tmp_path / "saved"
    base.mkdir()
    save_ctc(base, norm="layer", adapter_attn_dim=8)
    vocabularies = {"eng": TOKENS, "deu": [*TOKENS[:5], *"abcdeäöü"]}
    nested = {code: {token: number for number, token in enumerate(row)} for code, row in vocabularies.items()}
    (base / "vocab.json").write_text(json.dumps(nested))
    transformers.Wav2Vec2CTCTokenizer(str(base / "vocab.json"), target_lang="eng").save_pretrained(base)
    weights = transformers.AutoModelForCTC.from_pretrained(base).state_dict()
    english = {name: value for name, value in weights.items() if "adapter_layer" in name or "lm_head" in name}
    german = {name: 2 * (value[:13] if "lm_head" in name else value) for name, value in english.items()}
    save_file(english, base / "adapter.eng.safetensors")
    save_file(german, base / "adapter.deu.safetensors")

    family = load(base)
    default = logits(family)
    stock = transformers.AutoModelForCTC.from_pretrained(base)
    stock.load_adapter("deu")
    expected = stock(family.learner.collate(items([0.8]), family.device)["input_values"]).logits[0].detach()
    np.testing.assert_allclose(logits(family, language="deu"), expected, atol=1e-4)
    assert family.model.lm_head.out_features == len(TOKENS)  # predicting left the loaded model as it was
    assert family.speller("deu").spell("bä") == [6, 10] != family.speller(None).spell("bä")
    np.testing.assert_array_equal(logits(family), default)
    with pytest.raises(ModelError, match=r"no adapter for the language 'de'.*deu"):
        logits(family, language="de")

    family.learner.prepare([Example("bäd")], TrainSettings(language="deu"), 10)
    family.model(family.learner.collate(items([0.8]), family.device)["input_values"]).logits.sum().backward()
    family.save(saved)
    assert load(saved).reader.vocabulary.tokens == tuple(vocabularies["deu"])
    np.testing.assert_allclose(logits(load(saved), language="deu"), expected, atol=1e-4)
