"""What a CTC model cannot learn from is named, and what it can learn from trains."""

import json
import math
import re
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from support.ctc import items, save_ctc

from eartune.data.example import Example
from eartune.errors import ModelError, OptionError
from eartune.families.ctc.family import CtcFamily
from eartune.families.ctc.recipe import ctc_recipe, diagnose_blanks
from eartune.families.learner import DataSize
from eartune.families.registry import load_family
from eartune.models.source import Processor
from eartune.models.wav2vec2.packed import dropout
from eartune.options import LoadOptions, TrainSettings
from eartune.training.trainable import Trainable

CPU = torch.device("cpu")
NINE_FRAMES = (400 + 8 * 320) / 16_000


def load(folder, **options):
    return load_family(folder, LoadOptions(device="cpu", **options))


def training(folder, **keywords):
    family, settings = load(folder), TrainSettings(**keywords)
    family.learner.prepare([item.unit.example for item in items()], settings, 10)
    trainable = Trainable(family, settings)
    family.network.train()
    return family, trainable


def loss(family, rows):
    return family.learner.loss(family.learner.collate(rows, CPU))


@pytest.mark.parametrize(
    ("text", "seconds", "fits"),
    [
        ("abcdefghij" * 4, 0.5, False),
        ("aaaaaa", NINE_FRAMES, False),
        ("aaaaa", NINE_FRAMES, True),
        ("abcdefghi", NINE_FRAMES, True),
        ("abcde fghi", NINE_FRAMES, False),
        ("", 0.3, True),
    ],
)
def test_a_row_is_named_exactly_when_its_loss_would_be_infinite(tiny, text, seconds, fits):
    family = load(tiny(save_ctc))
    kinds = [fault.kind for fault in family.learner.faults(Example(text, seconds=seconds), TrainSettings())]
    assert kinds == ([] if fits else ["text_too_long_for_audio"])
    assert math.isfinite(loss(family, items([seconds], [text])).total.item()) == fits


def test_a_tight_row_is_not_sped_up(tiny):
    family, row = load(tiny(save_ctc)), Example("abcdefghi", seconds=NINE_FRAMES)
    assert not family.learner.allows_speed(row, 1.1)
    assert family.learner.allows_speed(row, 0.8)


def test_rows_are_checked_without_weights(tiny):
    family = load(tiny(save_ctc, head=False), weights=False)
    (fault,) = family.learner.faults(Example("aaaaaa", seconds=NINE_FRAMES), TrainSettings())
    assert "needs 11 frames" in fault.message


@pytest.mark.parametrize("architecture", ["wav2vec2", "wav2vec2-bert"])
def test_a_hundredth_of_a_second_is_named_and_a_fifth_trains_masked(tiny, architecture):
    family, _ = training(tiny(save_ctc, architecture=architecture, mask_time_prob=0.3))
    (fault,) = family.learner.faults(Example("a", seconds=0.01), TrainSettings())
    assert (fault.kind, fault.severity) == ("audio_too_short", "error")
    batch = family.learner.collate(items([0.2], ["no"], masked=True), CPU)
    assert 0 < batch["mask_time_indices"].sum() <= 3
    family.learner.loss(batch).total.backward()
    assert family.network.encoder.base.masked_spec_embed.grad.isfinite().all()


def test_masks_follow_the_seed_and_the_configured_share(tiny):
    features = load(tiny(save_ctc)).network.features
    state = np.random.get_state()[1].copy()
    masks = features.time_masks([300] * 200, range(200))
    assert masks.float().mean().item() == pytest.approx(0.05, abs=0.005)
    assert torch.equal(features.time_masks([300], [7])[0], masks[7])
    assert not torch.equal(masks[8], masks[7])
    assert (np.random.get_state()[1] == state).all()
    assert features.time_masks([300], [None]) is None


def test_a_wrapped_model_masks_by_itself_while_it_trains(tiny):
    folder = tiny(save_ctc, mask_time_prob=0.3)
    model = transformers.AutoModelForCTC.from_pretrained(folder, layerdrop=0.0)
    family = CtcFamily.wrap(model, Processor(transformers.AutoTokenizer.from_pretrained(folder)))
    loss(family, items()).total.backward()
    assert model.wav2vec2.masked_spec_embed.grad is None
    model.train()
    loss(family, items()).total.backward()
    assert model.wav2vec2.masked_spec_embed.grad.any()


def without(folder, copy, name):
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    weights = load_file(folder / "model.safetensors")
    save_file({key: value for key, value in weights.items() if name not in key}, copy / "model.safetensors")
    return copy


def test_a_lacking_mask_embedding_is_initialised(tiny, tmp_path):
    family, _ = training(without(tiny(save_ctc, mask_time_prob=0.3), tmp_path, "masked_spec_embed"))
    embedding = family.network.encoder.base.masked_spec_embed
    assert 0 <= embedding.min() < embedding.max() <= 1
    assert loss(family, items(masked=True)).total.isfinite()


def test_lacking_encoder_weights_are_an_error(tiny, tmp_path):
    with pytest.raises(ModelError, match="lacks 2 of the model's weights"):
        load(without(tiny(save_ctc), tmp_path, "layers.1.attention.q_proj"))


def test_an_old_configs_gradient_checkpointing_stays_off(tiny, tmp_path):
    shutil.copytree(tiny(save_ctc), tmp_path, dirs_exist_ok=True)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"gradient_checkpointing": True}))
    assert not load(tmp_path).model.is_gradient_checkpointing


def test_other_architectures_and_a_stray_length_adapter_are_refused(tiny, tmp_path):
    transformers.SEWConfig(architectures=["SEWForCTC"]).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"is a sew model.*WavLM"):
        load(tmp_path)
    with pytest.raises(OptionError, match="goes with --decoder"):
        load(tiny(save_ctc), length_adapter=True)


@pytest.mark.parametrize("architecture", ["wav2vec2", "wavlm", "wav2vec2-bert", "data2vec-audio"])
def test_dropout_zero_leaves_no_randomness(tiny, architecture):
    def losses(**settings):
        family, _ = training(tiny(save_ctc, architecture=architecture, layerdrop=0.5), **settings)
        assert family.model.config.layerdrop == 0.5
        return {loss(family, items([0.6])).total.item() for _ in range(4)}

    assert len(losses(dropout=0.0)) == 1
    assert len(losses()) > 1


def test_quick_dropout_has_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(999, 101), 0.1)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert dropped.mean().item() == pytest.approx(1.0, abs=0.004)
    assert not torch.equal(dropout(torch.ones(999, 101), 0.1), dropped)


@pytest.mark.parametrize("architecture", ["wav2vec2", "wavlm", "wav2vec2-bert"])
@pytest.mark.parametrize("settings", [{}, {"freeze": "encoder"}, {"lora": True, "lora_rank": 2}])
def test_everything_that_should_train_gets_a_gradient(tiny, architecture, settings):
    family, trainable = training(
        tiny(save_ctc, architecture=architecture, head=False), dropout=0.0, **settings
    )
    loss(family, items(masked=True)).total.backward()
    assert [name for name, weight in trainable.parameters.items() if weight.grad is None] == []
    assert "lm_head.weight" in trainable.parameters
    assert not any("feature_extractor" in name for name in trainable.parameters)
    assert (len(trainable.parameters) == 2) == ("freeze" in settings)


def test_the_blank_share_counts_frames_of_rows_with_text(tiny):
    family = load(tiny(save_ctc))
    rows = items([1.0, 0.5, 0.7], ["a", "b", ""])
    blank, frames = loss(family, rows).shares["blank_share"]
    assert frames == 49 + 24
    assert blank < frames / 2
    family.model.lm_head.bias.data[family.reader.blank_id] = 100
    assert loss(family, rows).shares["blank_share"] == (frames, frames)


@pytest.mark.parametrize(
    ("history", "steps", "new_head", "advice"),
    [
        ([0.1] * 20 + [1.0] * 300, 3000, True, None),
        ([0.1] * 20 + [1.0] * 300, 320, True, "normal early phase.*--epochs"),
        ([0.1] * 20 + [1.0] * 1500, 3000, True, "begun to spell by now.*--lr"),
        ([1.0] * 500 + [0.6] * 1000 + [1.0] * 40, 3000, True, "collapsed.*--lr"),
        ([0.6] * 10 + [1.0] * 40, 3000, False, "collapsed.*--lr"),
        ([0.6] * 100 + [1.0] * 3, 3000, False, None),
        ([1.0] * 1500 + [0.7], 3000, True, None),
    ],
)
def test_a_stall_is_told_from_the_early_phase(history, steps, new_head, advice):
    diagnosis = diagnose_blanks(history, steps, new_head, frozen=False)
    assert diagnosis is None if advice is None else re.search(advice, diagnosis)


@pytest.mark.parametrize("minutes", [10, 60, 6000])
def test_a_new_head_gets_past_its_blank_phase_on_any_amount_of_audio(minutes):
    size = DataSize(minutes * 12, minutes * 60.0)
    built, kept = (ctc_recipe(300_000_000, change, size, TrainSettings()) for change in ("built", "kept"))
    assert 2000 <= built.epochs * size.seconds / built.batch <= 20_000
    assert kept.epochs < built.epochs
    assert kept.lr < ctc_recipe(95_000_000, "kept", size, TrainSettings()).lr
