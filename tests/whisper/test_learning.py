"""Whisper's targets and loss, against transformers' own."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from support.speech import SENTENCES, babble
from support.whisper import save_whisper

from eartune.audio.clip import FileClip
from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.families.learner import Item
from eartune.families.registry import load_family
from eartune.families.whisper.targets import target_tokens
from eartune.models.batch import IGNORED
from eartune.options import LoadOptions, TrainSettings
from eartune.training.prefetch import load_item
from eartune.training.sampler import Sampler

CPU = torch.device("cpu")
ENGLISH = TrainSettings(language="en", batch_size=8, window="fitted")


def prepared(tiny, examples=(), settings=ENGLISH, **model):
    family = load_family(tiny(save_whisper, **model), LoadOptions())
    family.learner.prepare(examples or [Example("a cat", seconds=1.0)], settings, 100)
    return family


def items(window, languages=(None,) * 4):
    lengths = (1.3, 0.6, 1.0, 0.8)
    return [
        Item(
            Unit((Example(text, seconds=length, language=language),), length, window=window),
            babble(length, row),
        )
        for row, (length, text, language) in enumerate(zip(lengths, SENTENCES, languages, strict=False))
    ]


def gradients(family, batches):
    family.model.zero_grad()
    for batch in batches:
        family.learner.loss(family.learner.collate(batch, CPU)).total.backward()
    return torch.cat([p.grad.flatten() for p in family.model.parameters() if p.grad is not None])


@pytest.mark.parametrize("model", [{}, {"mels": 128, "dtype": "float16"}, {"english_only": True}])
def test_features_loss_and_gradients_equal_the_stock_models(tiny, model):
    family = prepared(tiny, **model)
    rows = items(30.0)[:2]
    batch = family.learner.collate(rows, CPU)
    features = family.processor.feature_extractor(
        [row.samples for row in rows], sampling_rate=16_000, return_tensors="pt"
    )
    assert torch.allclose(batch["input_features"], features.input_features, atol=1e-4)

    ours, loss = gradients(family, [rows]), family.learner.loss(batch)
    family.model.zero_grad()
    stock = family.model(input_features=features.input_features, labels=batch["labels"]).loss
    (stock * loss.count).backward()
    theirs = torch.cat([p.grad.flatten() for p in family.model.parameters() if p.grad is not None])
    assert loss.total.item() / loss.count == pytest.approx(stock.item(), rel=1e-4)
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()
    assert {parameter.dtype for parameter in family.model.parameters()} == {torch.float32}
    assert not family.model.model.encoder.embed_positions.weight.requires_grad


def test_one_batch_equals_its_halves_and_recomputing(tiny):
    family, rows = prepared(tiny), items(1.8)
    family.network.train()
    whole = gradients(family, [rows])
    assert (gradients(family, [rows[:2], rows[2:]]) - whole).norm() < 1e-5 * whole.norm()
    assert (gradients(family, [rows[:2], items(1.5)[2:]]) - whole).norm() > 1e-2 * whole.norm()
    family.network.enable_gradient_checkpointing()
    assert torch.allclose(gradients(family, [rows]), whole, atol=1e-5)


def test_each_row_has_one_start_its_own_prefix_and_one_supervised_end(tiny):
    family = prepared(tiny)
    batch = family.learner.collate(items(2.0, ["German", "de-DE", "fr", None]), CPU)
    names = family.processor.tokenizer.convert_ids_to_tokens
    for tokens, labels, code in zip(
        *(batch[key].tolist() for key in batch if key != "input_features"),
        ["de", "de", "fr", "en"],
        strict=True,
    ):
        labels = names([label for label in labels if label != IGNORED])
        assert names(tokens[:4]) == [
            "<|startoftranscript|>",
            f"<|{code}|>",
            "<|transcribe|>",
            "<|notimestamps|>",
        ]
        assert "<|startoftranscript|>" not in labels
        assert labels.count("<|endoftext|>") == 1 and labels[-1] == "<|endoftext|>"


def test_text_that_spells_a_control_token_stays_text(tiny):
    prompts = prepared(tiny).prompts
    text = "say <|endoftext|> at <|1.00|>"
    assert max(prompts.spell(text)) < prompts.end
    assert prompts.text_of(prompts.spell(text)).strip() == text


def test_long_audio_and_long_text_are_named_never_cut(tiny):
    family = prepared(tiny)

    def faults(text, seconds):
        return list(family.learner.faults(Example(text, FileClip("/a.wav"), seconds), ENGLISH))

    assert not faults("a" * 443, 30.0) and not faults("", 1.0)
    (long,), (wordy,) = faults("a", 31.0), faults("a" * 444, 5.0)
    assert "31.0 s" in long.message and "449 tokens" in wordy.message
    assert "eartune segment" in long.fix and "eartune segment" in wordy.fix


def test_capitals_are_lower_cased_only_when_the_whole_corpus_is(tiny, caplog):
    def learnt(*texts):
        prompts = prepared(tiny, [Example(text, seconds=1.0) for text in texts]).prompts
        return prompts.text_of(prompts.spell(texts[0])).strip()

    assert learnt("NASA", "We go home") == "NASA"
    with caplog.at_level("INFO", "eartune"):
        assert learnt("IT'S HOT", "WE GO HOME") == "it's hot"
    assert "lower case" in caplog.text


def test_what_the_transcripts_hold_is_no_longer_suppressed(tiny, tmp_path):
    family = prepared(tiny, [Example('say "no"', seconds=1.0), Example("", seconds=1.0)])
    family.save(tmp_path)
    saved, named = (
        transformers.GenerationConfig.from_pretrained(tmp_path),
        family.processor.tokenizer.convert_tokens_to_ids,
    )
    assert named('"') not in saved.suppress_tokens and named("(") in saved.suppress_tokens
    assert family.prompts.end not in saved.begin_suppress_tokens


def test_an_epoch_holds_each_clip_once_with_about_a_fifth_packed(tiny):
    rng = np.random.default_rng(0)
    examples = [
        Example("a cat", seconds=float(rng.uniform(2, 8)), language=("de", "fr")[row % 2], line=row)
        for row in range(400)
    ]
    plan = Sampler(prepared(tiny, examples), examples, ENGLISH).plan(examples, 0)
    units = [unit for update in plan for unit in update]
    packed = [unit for unit in units if len(unit.examples) > 1]
    assert len(plan) == 50
    assert sorted(example.line for unit in units for example in unit.examples) == list(range(400))
    assert 0.17 < sum(len(unit.examples) for unit in packed) / 400 < 0.23
    assert all(unit.window == 30 >= unit.length for unit in packed)
    assert all(len({example.language for example in unit.examples}) == 1 for unit in packed)
    assert {unit.starts is None for unit in packed} == {True, False}
    assert all(0.499 < unit.window - unit.length < 2 for unit in units if len(unit.examples) == 1)

    stock = replace(ENGLISH, window="full")
    plan = Sampler(prepared(tiny, examples, stock), examples, stock).plan(examples, 0)
    assert {(unit.window, len(unit.examples)) for update in plan for unit in update} == {(30.0, 1)}


def test_consecutive_segments_are_packed_at_their_true_times(tiny, tmp_path):
    import soundfile

    recording = babble(240)
    soundfile.write(path := tmp_path / "talk.wav", recording, 16_000, "FLOAT")
    examples = [Example("no", FileClip(str(path), start, start + 4.0), 4.0) for start in range(0, 240, 5)]
    family = prepared(tiny, examples)
    units = [unit for update in Sampler(family, examples, ENGLISH).plan(examples, 0) for unit in update]
    window = next(unit for unit in units if len(unit.examples) > 1)
    origin = window.example.audio.start

    assert [example.audio.start - origin for example in window.examples] == [0, 5, 10, 15, 20, 25]
    tokens = family.processor.tokenizer.convert_ids_to_tokens(target_tokens(window, family.prompts))
    assert [token for token in tokens if token[2:3].isdigit()][:4] == [
        "<|0.00|>",
        "<|4.00|>",
        "<|5.00|>",
        "<|9.00|>",
    ]
    assert "<|notimestamps|>" not in tokens
    second = slice(5 * 16_000, 9 * 16_000)
    assert np.array_equal(load_item(window).samples[second], recording[origin * 16_000 :][second])
