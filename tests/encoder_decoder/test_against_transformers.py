"""Loss and decoding equal transformers' own on each clip alone, for every kind of decoder."""

import numpy as np
import pytest
import torch
import transformers
from support.ctc import inputs, items
from support.encoder_decoder import save_encoder_decoder

from eartune.decoding.search import search
from eartune.families.registry import load_family
from eartune.options import DecodeOptions, LoadOptions

CPU = torch.device("cpu")
VARIANTS = {
    "bert": {},
    "roberta": {"decoder": "roberta"},
    "gpt2": {"decoder": "gpt2"},
    "bart": {"decoder": "bart"},
    "length-adapter": {"add_adapter": True},
    "w2v-bert": {"architecture": "wav2vec2-bert"},
    "hubert": {"architecture": "hubert"},
}
pytestmark = pytest.mark.parametrize("variant", VARIANTS)


@pytest.fixture
def folder(tiny, variant):
    return tiny(save_encoder_decoder, **VARIANTS[variant])


@pytest.fixture
def family(folder):
    return load_family(folder, LoadOptions(device="cpu"))


@pytest.fixture
def stock(folder):
    return transformers.SpeechEncoderDecoderModel.from_pretrained(folder)


def alone(family, item):
    return family.learner.collate([item], CPU)[family.network.encoder.features.key]


def test_the_loss_is_the_sum_of_each_rows_own_with_one_supervised_end(family, stock):
    rows, expected, count = items(texts=["a cat", "see the book", "", "no"]), 0.0, 0
    for item in rows:
        ids = family.tokens.tokenizer(item.unit.example.text, add_special_tokens=False).input_ids
        labels = torch.tensor([[*ids, stock.config.eos_token_id]])
        expected += stock(alone(family, item), labels=labels).loss.item() * labels.numel()
        count += labels.numel()
    batch = family.learner.collate(rows, CPU)
    loss = family.learner.loss(batch)
    assert (loss.total.item(), loss.count) == (pytest.approx(expected, rel=1e-5), count)

    encoded = [family.network.encode_frozen(family.learner.collate([item], CPU))[0] for item in rows]
    labels = family.learner.collate([item._replace(samples=None) for item in rows], CPU)
    assert family.learner.loss(labels, encoded).total.item() == pytest.approx(expected, rel=1e-5)
    assert family.learner.loss(labels, encoded[::-1]).total.item() != pytest.approx(expected, rel=1e-4)


def test_one_batch_equals_its_halves(family):
    def gradient(*batches):
        family.model.zero_grad()
        for batch in batches:
            family.learner.loss(family.learner.collate(batch, CPU)).total.backward()
        return torch.cat([each.grad.flatten() for each in family.model.parameters() if each.grad is not None])

    rows = items(masked=True)
    whole = gradient(rows)
    assert (gradient(rows[:2], rows[2:]) - whole).norm() < 1e-4 * whole.norm()
    assert (gradient(rows[:3]) - whole).norm() > 1e-2 * whole.norm()


def test_batched_greedy_decoding_is_generate_on_each_clip(family, stock):
    family.tokens.room = 10
    batch = family.learner.collate(items(), CPU)
    found = family.predict(inputs(), DecodeOptions(logits=True))
    for item, row in zip(items(), found, strict=True):
        expected = stock.generate(
            alone(family, item), max_new_tokens=10, output_logits=True, return_dict_in_generate=True
        )
        assert (
            row.text.split()
            == family.tokens.tokenizer.decode(expected.sequences[0], skip_special_tokens=True).split()
        )
        assert [word.word for word in row.words] == row.text.split()
        np.testing.assert_allclose(row.logits, expected.logits[0][0], atol=1e-3)
    assert np.abs(found[0].logits - found[1].logits).max() > 1e-2
    collated = family.predict(family.network.inputs_of(batch), DecodeOptions(logits=True))
    assert [row.tokens for row in collated] == [row.tokens for row in found]
    assert not any("[unused" in family.learner.decode_labels(row.tokens) for row in collated)


def test_beams_score_as_the_uncached_model_does_and_ignore_the_batch(family, stock):
    family.tokens.room = 6

    def beamed(clips):
        stepper = family.network.stepper(family.network.encode(clips))
        prefixes, limits = [[family.tokens.start]] * len(clips), [6] * len(clips)
        return search(stepper, prefixes, family.tokens.end, limits, DecodeOptions(beams=3))

    with torch.no_grad():
        for item, clip, row in zip(items(), inputs(), beamed(inputs()), strict=True):
            assert beamed([clip])[0].tokens == row.tokens
            labels = torch.tensor([[*row.tokens, family.tokens.end]])
            scores = stock(alone(family, item), labels=labels).logits.log_softmax(-1)
            expected = scores.gather(2, labels[..., None]).flatten()[:-1]
            np.testing.assert_allclose(row.log_probabilities, expected, atol=1e-3)
