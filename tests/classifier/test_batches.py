"""Every architecture gives a text the logits that transformers gives it alone, whatever is in its batch."""

import numpy as np
import pytest
import torch
import transformers
from support.classifier import ARCHITECTURES, TOPICS, save_classifier

from eartune.data.example import Example
from eartune.data.plan import Unit
from eartune.families.classifier.family import ClassifierFamily
from eartune.families.learner import Item
from eartune.families.predictor import Input
from eartune.models.source import Processor, find_source
from eartune.options import DEFAULT_TEXT_MODEL, DecodeOptions, LoadOptions, TrainSettings

CPU = torch.device("cpu")
EXAMPLES = [
    Example("cat", label="animals"),
    Example("we see the rain and some more snow here today", label="weather"),
    Example("some soup", pair="we like bread", label="food"),
    Example("a dog </s> and [SEP] a bird <|endoftext|>", label="animals"),
    Example("more rice", label="food"),
]
# ConvBERT's convolutions read the padding, and XLNet's mean includes it. ModernBERT's mean leaves it out.
MODELS = [
    *((architecture, {}) for architecture in ARCHITECTURES),
    ("convbert", {"embedding_size": 32}),
    ("xlnet", {"summary_type": "mean"}),
    ("modernbert", {"classifier_pooling": "mean"}),
    ("llama", {"num_key_value_heads": 2}),
    ("deberta-v2", {"pooler_hidden_size": 32}),
]
every_model = pytest.mark.parametrize(("architecture", "settings"), MODELS, ids=str)


def load(folder):
    return ClassifierFamily.load(find_source(folder, LoadOptions()), LoadOptions())


def collate(family, examples):
    return family.learner.collate(
        [Item(Unit((example,), family.learner.length(example)), None) for example in examples], CPU
    )


def one_by_one(folder, examples):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    model.config.pad_token_id = getattr(model.config, "pad_token_id", None) or 0
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        return torch.cat([model(**tokenizer(e.text, e.pair, return_tensors="pt")).logits for e in examples])


@every_model
def test_a_batch_gives_what_transformers_gives_each_text_alone(tiny, architecture, settings):
    folder = tiny(save_classifier, architecture=architecture, labels=tuple(TOPICS), **settings)
    found = load(folder).predict([Input(example, None) for example in EXAMPLES], DecodeOptions(logits=True))
    expected = one_by_one(folder, EXAMPLES)
    np.testing.assert_allclose([row.logits for row in found], expected, atol=1e-5)
    np.testing.assert_allclose([row.probabilities for row in found], expected.softmax(-1), atol=1e-5)
    assert not torch.allclose(expected[0], expected[1], atol=1e-3)


@pytest.mark.parametrize(
    ("architecture", "side", "wrong"), [("xlnet", "left", "right"), ("gpt2", "right", "left")]
)
def test_the_padding_side_follows_the_model_and_not_the_tokenizer(tiny, tmp_path, architecture, side, wrong):
    folder = tiny(save_classifier, architecture=architecture, labels=tuple(TOPICS))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    family = ClassifierFamily.wrap(
        model, Processor(transformers.AutoTokenizer.from_pretrained(folder, padding_side=wrong))
    )
    family.save(tmp_path)

    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    texts, expected = [example.text for example in EXAMPLES[:2]], one_by_one(folder, EXAMPLES[:2])
    assert tokenizer.padding_side == side
    assert torch.allclose(
        model(**tokenizer(texts, padding=True, return_tensors="pt")).logits, expected, atol=1e-5
    )
    control = model(**tokenizer(texts, padding=True, padding_side=wrong, return_tensors="pt")).logits
    assert not torch.allclose(control, expected, atol=1e-3)


def gradient(family, batches, encoded=None):
    family.model.zero_grad()
    torch.manual_seed(0)
    losses = [family.learner.loss(batch, encoded) for batch in batches]
    (sum(loss.total for loss in losses) / sum(loss.count for loss in losses)).backward()
    return torch.cat(
        [weight.grad.flatten() for weight in family.model.parameters() if weight.grad is not None]
    )


@every_model
def test_a_head_learns_the_same_from_one_cached_vector_a_row(tiny, architecture, settings):
    family = load(tiny(save_classifier, architecture=architecture, **settings))
    family.learner.prepare(EXAMPLES, TrainSettings(freeze="encoder", dropout=0.0), steps=1)
    for module in family.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    for module in family.network.frozen_part():
        module.requires_grad_(False)
    family.network.encoder_frozen = True
    family.network.train()

    encoded = [
        *family.network.encode_frozen(collate(family, EXAMPLES[:2])),
        *family.network.encode_frozen(collate(family, EXAMPLES[2:])),
    ]
    assert {tuple(row.shape) for row in encoded} == {(1, 32)}
    batches = [collate(family, EXAMPLES)]
    expected = gradient(family, batches)
    family.model.base_model.register_forward_pre_hook(lambda *_: pytest.fail("the base model ran"))
    assert torch.allclose(gradient(family, batches, encoded), expected, atol=1e-5)
    assert not torch.allclose(gradient(family, batches, encoded[::-1]), expected, atol=1e-3)


def test_class_weights_give_the_same_update_however_it_is_split(tiny):
    from sklearn.utils.class_weight import compute_class_weight

    family = load(tiny(save_classifier))
    family.learner.prepare(EXAMPLES, TrainSettings(class_weights=True), steps=1)
    whole = collate(family, EXAMPLES)
    weights = compute_class_weight("balanced", classes=np.arange(3), y=whole["labels"].numpy())
    expected = torch.nn.functional.cross_entropy(
        family.model(**whole).logits, whole["labels"], torch.tensor(weights, dtype=torch.float32)
    )
    loss = family.learner.loss(whole)
    assert torch.isclose(loss.total / loss.count, expected)

    weighted = gradient(family, [whole])
    assert torch.allclose(gradient(family, [collate(family, [row]) for row in EXAMPLES]), weighted, atol=1e-5)
    family.learner._class_weights = None
    assert not torch.allclose(gradient(family, [whole]), weighted, atol=1e-3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_dropout_is_left_when_it_is_set_to_zero(tiny, architecture):
    settings = {"attention_dropout": 0.3, "encoder_layerdrop": 0.5} if architecture == "bart" else {}
    family = load(tiny(save_classifier, architecture=architecture, **settings))
    family.learner.prepare(EXAMPLES, TrainSettings(dropout=0.0), steps=1)
    batch = collate(family, EXAMPLES)
    expected = family.learner.loss(batch).total
    family.network.train()
    for module in family.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    assert all(torch.isclose(family.learner.loss(batch).total, expected) for _ in range(3))


@pytest.mark.real
def test_distilbert_is_padded_on_the_right_and_caches_one_vector(corpora):
    family = load(DEFAULT_TEXT_MODEL)
    assert (family.network.ignores_padding, family.reader.texts.tokenizer.padding_side) == (True, "right")
    family.learner.prepare(EXAMPLES, TrainSettings(freeze="encoder"), steps=1)
    batch = collate(family, EXAMPLES)
    encoded = family.network.encode_frozen(batch)
    assert encoded[0].shape == (1, 768)
    assert torch.isclose(
        family.learner.loss(batch, encoded).total, family.model(**batch).loss * len(EXAMPLES)
    )
