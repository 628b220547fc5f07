"""A clip's logits, loss and gradient are those of transformers on that clip alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from support.ctc import inputs, items, save_ctc
from support.gradients import gradient

from eartune.families.registry import load_family
from eartune.options import DecodeOptions, LoadOptions, TrainSettings

CPU = torch.device("cpu")
VARIANTS = {
    "wav2vec2": {},
    "xls-r": {"norm": "layer"},
    "mms": {"norm": "layer", "adapter_attn_dim": 8},
    "length-adapter": {"add_adapter": True, "num_adapter_layers": 1},
    "hubert": {"architecture": "hubert"},
    "hubert-batch-norm": {"architecture": "hubert", "conv_pos_batch_norm": True},
    "wavlm": {"architecture": "wavlm"},
    "wavlm-large": {"architecture": "wavlm", "norm": "layer"},
    "w2v-bert": {"architecture": "wav2vec2-bert"},
    "w2v-bert-adapter": {
        "architecture": "wav2vec2-bert",
        "add_adapter": True,
        "use_intermediate_ffn_before_adapter": True,
    },
    "data2vec": {"architecture": "data2vec-audio"},
    "conformer": {"architecture": "wav2vec2-conformer"},
    "unispeech": {"architecture": "unispeech"},
    "unispeech-sat": {"architecture": "unispeech-sat", "norm": "layer"},
}
every_variant = pytest.mark.parametrize("variant", VARIANTS)


def load(folder):
    return load_family(folder, LoadOptions(device="cpu"))


def alone(folder, samples):
    """The stock extractor's input for one clip, without the half-empty frame that w2v-BERT's may end in."""
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    found = extractor(samples, sampling_rate=16_000, return_attention_mask=True, return_tensors="pt")
    return found[extractor.model_input_names[0]][:, : found["attention_mask"].sum()]


def training(folder, dropout=0.0):
    family = load(folder)
    family.learner.prepare([item.unit.example for item in items()], TrainSettings(dropout=dropout), 10)
    for module in family.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = dropout
    family.network.train()
    return family


def distance(first, second):
    return float((first - second).norm() / second.norm())


@every_variant
def test_batched_logits_are_transformers_unbatched_ones(tiny, variant):
    folder = tiny(save_ctc, **VARIANTS[variant])
    stock, rows = transformers.AutoModelForCTC.from_pretrained(folder), inputs()
    for row, found in zip(rows, load(folder).predict(rows, DecodeOptions(logits=True)), strict=True):
        with torch.no_grad():
            np.testing.assert_allclose(found.logits, stock(alone(folder, row.samples)).logits[0], atol=1e-4)


@pytest.mark.parametrize("norm", ["group", "layer"])
def test_the_path_that_a_gpu_takes_gives_the_same(tiny, norm, monkeypatch):
    folder = tiny(save_ctc, norm=norm)
    packed, padded = training(folder), training(folder)
    expected = gradient(packed, items(masked=True))
    padded.network.encoder.packs_on_cpu = False
    monkeypatch.setattr("eartune.models.wav2vec2.front_end.CPU_GROUP_SAMPLES", 10**9)
    assert distance(gradient(padded, items(masked=True)), expected) < 1e-4


@pytest.mark.parametrize("norm", ["group", "layer"])
def test_one_second_reads_the_same_beside_twenty(tiny, norm):
    family, rows = load(tiny(save_ctc, norm=norm)), inputs([1.0, 20.0])
    text = family.predict(rows[:1], DecodeOptions())[0].text
    assert text
    assert family.predict(rows, DecodeOptions())[0].text == text


def test_stock_padding_does_change_a_group_norm_model(tiny):
    family = load(tiny(save_ctc))
    batch = family.learner.collate(items([1.0, 5.0]), CPU)
    own = family.predict(inputs([1.0]), DecodeOptions(logits=True))[0].logits
    with torch.no_grad():
        assert np.abs(family.model(**batch).logits[0, : len(own)].numpy() - own).max() > 0.05


@every_variant
def test_one_batch_equals_its_halves(tiny, variant):
    family, rows = training(tiny(save_ctc, **VARIANTS[variant], mask_time_prob=0.3)), items(masked=True)
    whole = gradient(family, rows)
    assert distance(gradient(family, rows[:2], rows[2:]), whole) < 1e-4
    reseeded = [item._replace(unit=replace(item.unit, noise_seed=99)) for item in rows]
    assert distance(gradient(family, reseeded), whole) > 1e-2


@pytest.mark.parametrize("variant", ["wav2vec2", "xls-r", "wavlm", "w2v-bert"])
def test_loss_and_gradient_are_the_sums_of_transformers_own(tiny, variant):
    folder = tiny(save_ctc, **VARIANTS[variant])
    family, rows = load(folder), items()
    stock = transformers.AutoModelForCTC.from_pretrained(folder, ctc_loss_reduction="sum")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    labels = [tokenizer(item.unit.example.text.upper(), return_tensors="pt").input_ids for item in rows]
    expected = sum(
        stock(alone(folder, item.samples), labels=ids).loss for item, ids in zip(rows, labels, strict=True)
    )
    expected.backward()
    loss = family.learner.loss(family.learner.collate(rows, CPU))
    assert loss.total.item() == pytest.approx(expected.item(), rel=1e-5)
    assert loss.count == sum(ids.numel() for ids in labels)
    theirs = torch.cat([weight.grad.flatten() for weight in stock.parameters() if weight.grad is not None])
    assert distance(gradient(family, rows), theirs) < 1e-3


@pytest.mark.parametrize("variant", ["wav2vec2", "wavlm"])
def test_gradient_checkpointing_repeats_dropout_and_layer_drop(tiny, variant):
    def seeded(seed):
        torch.manual_seed(seed)
        return gradient(family, items())

    family = training(tiny(save_ctc, **VARIANTS[variant]), dropout=0.2)
    plain = seeded(1)
    family.network.enable_gradient_checkpointing()
    assert distance(seeded(1), plain) < 1e-5
    other = seeded(2)
    assert other.shape != plain.shape or distance(other, plain) > 1e-2


@pytest.mark.parametrize("variant", ["wav2vec2", "w2v-bert-adapter"])
def test_cached_frames_give_the_same_loss(tiny, variant):
    family, rows = load(tiny(save_ctc, **VARIANTS[variant])), items()
    encoded = [family.network.encode_frozen(family.learner.collate([item], CPU))[0] for item in rows]
    labels = family.learner.collate([item._replace(samples=None) for item in rows], CPU)
    expected = family.learner.loss(family.learner.collate(rows, CPU)).total.item()
    assert family.learner.loss(labels, encoded).total.item() == pytest.approx(expected, rel=1e-5)
    assert family.learner.loss(labels, encoded[::-1]).total.item() != pytest.approx(expected, rel=1e-4)


@every_variant
def test_frames_are_counted_as_the_model_gives_them(tiny, variant):
    family = load(tiny(save_ctc, **VARIANTS[variant]))
    seconds = [family.traits.min_seconds, 0.2, 0.333, 1.0]
    found = family.predict(inputs(seconds), DecodeOptions(logits=True))
    assert [len(row.logits) for row in found] == [family.network.encoder.frames(length) for length in seconds]
    assert family.network.encoder.frames(seconds[0] - 1 / 16_000) == 0
    assert len(found[-1].logits) * family.reader.frame_seconds == pytest.approx(1.0, abs=0.03)


@pytest.mark.parametrize("variant", ["wav2vec2", "wavlm", "w2v-bert"])
def test_mixed_precision_stays_close(tiny, variant):
    family = training(tiny(save_ctc, **VARIANTS[variant]))
    batch = family.learner.collate(items(masked=True), CPU)
    expected = family.learner.loss(batch).total.item()
    family.network.autocast_dtype = torch.bfloat16
    with family.network.autocast():
        total = family.learner.loss(batch).total
    total.backward()
    assert total.dtype == torch.float32
    assert total.item() == pytest.approx(expected, rel=0.02)
