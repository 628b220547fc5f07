"""Over-long texts are named, and cut only when --max-length allows it."""

import pytest
import torch
import transformers
from support.classifier import POSITIONS, TOPICS, save_classifier

from eartune.data.example import Example
from eartune.errors import DataError, OptionError
from eartune.families.predictor import Input
from eartune.families.registry import load_family
from eartune.options import DecodeOptions, LoadOptions, TrainSettings

LONG = Example("cat " * 20 + "rain " * 80, label="weather", file="rows.csv", line=7)


def load(tiny, architecture="bert"):
    return load_family(
        tiny(save_classifier, architecture=architecture, labels=tuple(TOPICS)), LoadOptions("cpu")
    )


def logits(family, example, **options):
    return torch.tensor(
        family.predict([Input(example, None)], DecodeOptions(logits=True, **options))[0].logits
    )


@pytest.mark.parametrize(
    ("architecture", "own_tokens"), [("bert", 2), ("roberta", 2), ("gpt2", 0), ("bart", 2)]
)
def test_the_limit_is_exactly_what_the_model_can_read(tiny, architecture, own_tokens):
    family = load(tiny, architecture)
    fitting, over = (Example(" ".join(["cat"] * (POSITIONS - own_tokens + more))) for more in (0, 1))
    assert not list(family.input_faults(fitting, DecodeOptions()))
    assert logits(family, fitting).isfinite().all()
    (problem,) = family.input_faults(over, DecodeOptions())
    assert (problem.kind, problem.severity) == ("text_too_long", "error")
    assert f"--max-length {POSITIONS}" in problem.fix
    with pytest.raises((IndexError, RuntimeError)):
        family.model(**family.reader.texts.tokenizer(over.text, return_tensors="pt"))


def test_xlnet_has_no_limit(tiny):
    family = load(tiny, "xlnet")
    assert not list(family.learner.faults(LONG, TrainSettings()))
    assert family.learner.length(LONG) == 102


def test_a_long_text_is_never_cut_unasked(tiny):
    with pytest.raises(DataError, match=r"rows\.csv:7 .*102 tokens"):
        logits(load(tiny), LONG)


def test_max_length_cuts_with_a_warning_and_travels_with_the_model(tiny, tmp_path):
    family, settings = load(tiny), TrainSettings(max_length=16)
    assert [(fault.kind, fault.severity) for fault in family.learner.faults(LONG, settings)] == [
        ("text_cut", "warning")
    ]
    family.learner.prepare([Example("a", label=label) for label in TOPICS], settings, steps=1)
    assert family.learner.length(LONG) == 16
    family.save(tmp_path)

    reloaded = load_family(tmp_path, LoadOptions("cpu"))
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path)(
        LONG.text, truncation=True, return_tensors="pt"
    )
    expected = reloaded.model(**inputs).logits[0]
    assert torch.allclose(logits(reloaded, LONG), expected, atol=1e-6)
    assert not torch.allclose(logits(reloaded, LONG, max_length=POSITIONS), expected, atol=1e-3)


@pytest.mark.parametrize(("max_length", "message"), [(POSITIONS + 1, "at most 64"), (2, "no room")])
def test_an_impossible_max_length_is_refused(tiny, max_length, message):
    with pytest.raises(OptionError, match=message):
        list(load(tiny).learner.faults(LONG, TrainSettings(max_length=max_length)))


def test_texts_that_the_model_cannot_read_are_named(tiny):
    (problem,) = load(tiny).learner.faults(Example("แมว นอน อยู่"), TrainSettings())
    assert (problem.kind, problem.severity) == ("unknown_tokens", "warning")
    (problem,) = load(tiny, "gpt2").learner.faults(Example(""), TrainSettings())
    assert (problem.kind, problem.severity) == ("empty_text", "error")


def test_a_training_text_is_tokenised_once(tiny):
    family, example = load(tiny), Example("we see a cat", label="animals")
    assert not list(family.learner.faults(example, TrainSettings()))
    family.reader.texts.tokenizer = None
    assert [family.learner.length(example) for _ in range(3)] == [6, 6, 6]
