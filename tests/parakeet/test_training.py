"""Training Parakeet: its vocabulary, its style, and what plain transformers makes of the result."""

import logging
import shutil

import pytest
import torch
import transformers
import yaml
from support.ctc import inputs
from support.parakeet import save_parakeet, stock, stock_texts
from support.runs import logged, weights
from support.speech import SENTENCES, babble, write_manifest

import eartune
import eartune.hf
from eartune.data.example import Example
from eartune.families.registry import load_family
from eartune.options import DecodeOptions, LoadOptions, TrainSettings

every_head = pytest.mark.parametrize("head", ["ctc", "rnnt", "tdt"])
ARABIC = ["مرحبا بكم", "مرحبا يا عالم", "شكرا لكم"]


def rows_of(texts, seconds=1.6):
    return [{"audio": (babble(seconds, row), 16_000), "text": text} for row, text in enumerate(texts)]


def prepared(folder, texts):
    family = load_family(folder, LoadOptions())
    examples = [Example(text, seconds=3.0) for text in texts]
    family.learner.settle(examples, TrainSettings())
    family.learner.prepare(examples, TrainSettings(), 10)
    return family


@every_head
def test_it_learns_new_letters_and_plain_transformers_says_the_same(tiny, tmp_path, head):
    texts = ["grüß dich", "see the book", "so"]
    rows, options = rows_of(texts, 1.55), {"no_eval": True, "no_augment": True, "batch_size": 3, "dropout": 0}
    style = {} if head == "ctc" else {"style": "learn"}
    run = eartune.train(
        rows, tmp_path, model=tiny(save_parakeet, head=head), lr=1e-2, epochs=60, **options, **style
    )
    clips = [row["audio"][0] for row in rows]
    model = eartune.load(tmp_path)
    said = [row.text for row in model._predictor.predict(inputs((1.55,) * 3), DecodeOptions())]
    assert stock_texts(run.model, clips) == said
    losses = [update["loss"] for update in logged(tmp_path)]
    assert losses[-1] < losses[0] / 10
    assert said[0].startswith("grü") or head == "rnnt"  # whose alignments stay spread out for much longer
    assert (
        transformers.pipeline("automatic-speech-recognition", str(run.model))(clips[1])["text"].strip()
        == said[1]
    )


@every_head
def test_a_new_script_gets_subwords_and_every_old_token_keeps_its_weights(tiny, caplog, head):
    caplog.set_level(logging.INFO, "eartune")
    folder = tiny(save_parakeet, head=head)
    before, after = load_family(folder, LoadOptions()), prepared(folder, ARABIC * 20)
    old, new = before.reader.vocabulary, after.reader.vocabulary
    assert "subword(s) of those" in caplog.text and f"All {len(old.tokens)} tokens keep" in caplog.text
    assert new.blank_id == len(new.tokens) - 1 and new.tokens[: old.blank_id] == old.tokens[:-1]
    assert all(new.spell(text) == old.spell(text) for text in SENTENCES)
    assert len(new.spell(ARABIC[0])) == 2 and new.text(new.spell("the مرحبا بم")) == "the مرحبا بم"
    assert new.tokenizer()(ARABIC[1], add_special_tokens=False).input_ids == new.spell(ARABIC[1])
    assert prepared(folder, ARABIC * 20).reader.vocabulary.tokens == new.tokens

    was, now = (each.predict(inputs(), DecodeOptions(logits=True))[0] for each in (before, after))
    places = [*range(old.blank_id), *range(new.blank_id, now.logits.shape[1])]
    torch.testing.assert_close(now.logits[:, places], was.logits)
    assert now.text == was.text


def test_text_that_cannot_be_spelt_is_named_before_training(tiny):
    rows = rows_of(["the dog ran", "smørrebrød", "we go home " * 9])
    problems = eartune.check(rows, model=tiny(save_parakeet, head="ctc")).problems
    found = {problem.kind: problem.message for problem in problems}
    assert "ø" in found["unknown_characters"] and "each subword" in found["text_too_long_for_audio"]


@pytest.mark.parametrize(
    ("head", "text", "taught"),
    [
        ("ctc", "Don’t, SAM.", "don't sam"),
        ("tdt", '"Go (home)." Yes; ｎo…', "Go home. Yes no..."),
        ("tdt", 'The dogs\u2019 bowl, or "no"?', "The dogs' bowl, or no?"),
        ("tdt", "a\tb\n c", "a b c"),
    ],
)
def test_a_transcript_is_matched_to_the_vocabulary(tiny, head, text, taught):
    vocabulary = load_family(tiny(save_parakeet, head=head), LoadOptions()).reader.vocabulary
    assert vocabulary.text(vocabulary.spell(text)) == taught


def test_a_marker_in_a_transcript_is_never_taught_as_the_blank(tiny):
    vocabulary = prepared(tiny(save_parakeet), ["a <blank> <pad>"]).reader.vocabulary
    assert vocabulary.text(vocabulary.spell("a <blank> <pad>")) == "a <blank> <pad>"


def test_joiners_and_tone_marks_stay_in_the_words(tiny):
    texts = ["می\u200cخواهم", "น้ำ", "ẹ́ ọ̀"]
    vocabulary = prepared(tiny(save_parakeet, head="ctc"), texts).reader.vocabulary
    assert [vocabulary.text(vocabulary.spell(text)) for text in texts] == texts


def test_a_new_script_that_does_not_fit_the_frames_is_refused(tiny, tmp_path):
    with pytest.raises(eartune.DataError, match="3 of 3 rows"):
        eartune.train(rows_of(ARABIC, 0.4), tmp_path, model=tiny(save_parakeet, head="ctc"), no_eval=True)


def test_only_a_vocabulary_with_capitals_has_a_style_to_keep(tiny, tmp_path, caplog):
    caplog.set_level(logging.INFO, "eartune")
    data, options = write_manifest(tmp_path), {"no_eval": True, "max_steps": 1}
    eartune.train(data, tmp_path / "tdt", model=tiny(save_parakeet), **options)
    assert "keeps its own case and punctuation" in caplog.text
    with pytest.raises(eartune.OptionError, match="no case or punctuation"):
        eartune.train(data, tmp_path / "ctc", model=tiny(save_parakeet, head="ctc"), style="keep", **options)


@every_head
def test_replay_starts_at_no_divergence_and_holds_the_model_near_its_start(tiny, tmp_path, monkeypatch, head):
    data, kept = write_manifest(tmp_path), write_manifest(tmp_path, 5, "kept.csv", seed=1)
    options = {"model": tiny(save_parakeet, head=head), "no_eval": True, "max_steps": 12, "lr": 3e-3}

    def divergences(name):
        eartune.train(data, tmp_path / name, keep=kept, dropout=0, no_augment=True, batch_size=4, **options)
        return [update["replay_divergence"] for update in logged(tmp_path / name)]

    held = divergences("held")
    monkeypatch.setattr("eartune.training.replay.WEIGHT", 0.0)
    assert abs(held[0]) < 1e-3
    assert 0 < sum(held[-4:]) < 0.7 * sum(divergences("free")[-4:])


@pytest.mark.parametrize("head", ["ctc", "tdt"])
@pytest.mark.parametrize("mode", [{"lora": True}, {"freeze": "encoder"}])
def test_the_rows_of_new_letters_train_beside_adapters_and_a_frozen_encoder(tiny, tmp_path, head, mode):
    folder, texts = tiny(save_parakeet, head=head), ["grüß dich", "so"]
    run = eartune.train(rows_of(texts), tmp_path, model=folder, no_eval=True, max_steps=2, **mode)
    start, end = prepared(folder, texts).model.state_dict(), weights(tmp_path)
    changed = {name for name in end if not torch.equal(start[name], end[name])}
    assert ("ctc_head.weight" if head == "ctc" else "decoder.embedding.weight") in changed
    assert any(name.startswith("encoder.layers") for name in changed) == ("lora" in mode)
    assert not any("norm" in name for name in changed)
    assert "ü" in stock(run.model)[1].tokenizer.get_vocab()


def test_the_model_card_carries_the_licence_through_a_second_run(tiny, tmp_path):
    base = shutil.copytree(tiny(save_parakeet, head="ctc"), tmp_path / "base")
    (base / "README.md").write_text("---\nlicense: cc-by-4.0\ntags: [a]\n---\n# A model: of *things\n---\n")
    for name, model in (("first", base), ("second", tmp_path / "first")):
        run = eartune.train(rows_of(["no"]), tmp_path / name, model=model, no_eval=True, max_steps=1)
        card = (run.model / "README.md").read_text()
        assert next(yaml.safe_load_all(card))["license"] == "cc-by-4.0" and "(cc-by-4.0)" in card


@every_head
def test_the_trainer_bridge_takes_raw_and_processed_rows_and_any_split_of_an_update(tiny, tmp_path, head):
    unlimited = {"max_symbols_per_step": 50} if head == "tdt" else {}  # as transformers decodes a TDT
    folder, raw = tiny(save_parakeet, head=head, dropout=0.0, **unlimited), rows_of(SENTENCES[:4], 1.0)

    def trained(rows, batch):
        model, processor = stock(folder)
        arguments = transformers.TrainingArguments(
            tmp_path,
            per_device_train_batch_size=batch,
            gradient_accumulation_steps=4 // batch,
            max_steps=1,
            optim="sgd",
            learning_rate=0.1,
            report_to="none",
        )
        trainer = eartune.hf.Trainer(model, arguments, train_dataset=rows, processing_class=processor)
        trainer.train()
        return trainer, torch.cat([weight.flatten() for weight in model.parameters()])

    processor = stock(folder)[1]
    processed = [dict(processor(row["audio"][0], row["text"], sampling_rate=16_000)) for row in raw]
    (trainer, together), (_, apart) = trained(raw, 4), trained(processed, 1)
    torch.testing.assert_close(together, apart)
    assert (
        together - torch.cat([weight.flatten() for weight in stock(folder)[0].parameters()])
    ).norm() > 0.01

    trainer.save_model(tmp_path / "saved")
    found = trainer.predict(raw)
    said = processor.batch_decode(found.predictions, skip_special_tokens=True)
    assert [" ".join(text.split()) for text in said] == stock_texts(
        tmp_path / "saved", [row["audio"][0] for row in raw]
    )
    assert found.metrics["test_wer"] == eartune.evaluate(tmp_path / "saved", raw).wer
