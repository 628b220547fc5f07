"""The user's own labels come back, and a head is kept only where it answers them."""

import json
import logging
import shutil

import pytest
import torch
import transformers
from support.classifier import ARCHITECTURES, TOPICS, save_classifier

from eartune.data.example import Example
from eartune.errors import DataError, ModelError
from eartune.families.predictor import Input
from eartune.families.registry import load_family
from eartune.options import DecodeOptions, LoadOptions, TrainSettings

TEXT = "we see a cat"


def prepared(folder, labels, **settings):
    family = load_family(folder, LoadOptions(device="cpu"))
    family.learner.prepare(
        [Example(TEXT, label=label) for label in labels], TrainSettings(**settings), steps=1
    )
    return family


def logits_by_label(family):
    (prediction,) = family.predict([Input(Example(TEXT), None)], DecodeOptions(logits=True))
    return dict(zip(family.traits.labels, prediction.logits.tolist(), strict=True))


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ([1, 0, 1], (0, 1)),
        ([10, -1, 2], (-1, 2, 10)),
        (["10", "007", "2"], ("2", "10", "007")),
        (["sad", "glad", "NA"], ("NA", "glad", "sad")),
        (["LABEL_1", "LABEL_0"], ("LABEL_0", "LABEL_1")),
        ([1, "1", "other"], ("1", "other")),
    ],
)
def test_labels_keep_their_names_and_types_through_saving(tiny, tmp_path, seen, expected):
    family = prepared(tiny(save_classifier), seen)
    family.save(tmp_path)
    reloaded = load_family(tmp_path, LoadOptions(device="cpu"))
    assert reloaded.traits.labels == expected
    assert logits_by_label(reloaded) == pytest.approx(logits_by_label(family), abs=1e-6)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_new_head_reloads_in_plain_transformers(tiny, tmp_path, architecture):
    family = prepared(tiny(save_classifier, architecture=architecture), ["d", "b", "a", "c", "e"])
    family.save(tmp_path)
    scores = transformers.pipeline("text-classification", tmp_path.as_posix(), device="cpu")(
        TEXT, top_k=None, function_to_apply="none"
    )
    assert {row["label"]: row["score"] for row in scores} == pytest.approx(logits_by_label(family), abs=1e-5)


def test_a_head_is_kept_in_its_own_order_for_the_same_classes(tiny, caplog):
    folder = tiny(save_classifier, labels=("weather", "animals", "food"))
    before = load_family(folder, LoadOptions(device="cpu"))
    with caplog.at_level(logging.INFO, "eartune"):
        after = prepared(folder, list(TOPICS))
    assert list(logits_by_label(after).items()) == list(logits_by_label(before).items())
    assert "kept" in caplog.text
    assert before.learner.can_score([Example(label="food")])
    assert not before.learner.can_score([Example(label="food"), Example(label="sport")])


def test_a_rebuilt_head_keeps_what_it_knew_of_the_classes_in_common(tiny, caplog):
    folder = tiny(save_classifier, labels=tuple(TOPICS))
    before = logits_by_label(load_family(folder, LoadOptions(device="cpu")))
    with caplog.at_level(logging.INFO, "eartune"):
        after = logits_by_label(prepared(folder, ["weather", "sport", "food"]))
    assert list(after) == ["food", "sport", "weather"]
    assert [after["food"], after["weather"]] == pytest.approx([before["food"], before["weather"]], abs=1e-6)
    assert after["sport"] != pytest.approx(before["food"], abs=1e-3)
    assert "rebuilt" in caplog.text


def test_classes_that_nobody_named_are_their_numbers(tiny, tmp_path):
    base = tiny(save_classifier)
    transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=3).save_pretrained(
        tmp_path
    )
    family = load_family(tmp_path, LoadOptions(device="cpu", tokenizer=str(base)))
    assert family.traits.labels == (0, 1, 2)
    assert family.learner.can_score([Example(label=2), Example(label="0")])


def test_a_model_without_a_head_does_not_guess(tiny):
    family = load_family(tiny(save_classifier), LoadOptions(device="cpu"))
    assert not family.learner.can_score([Example(label=0), Example(label=1)])
    with pytest.raises(ModelError, match="no trained head"):
        logits_by_label(family)


def test_a_label_that_a_stream_brings_late_is_named(tiny):
    family = prepared(tiny(save_classifier), ["a", "b"])
    (problem,) = family.learner.faults(Example(TEXT, label="c", file="stream", line=9), TrainSettings())
    assert (problem.kind, problem.severity, problem.line) == ("unknown_label", "error", 9)


def test_a_single_class_is_refused(tiny):
    with pytest.raises(DataError, match="only the label 'a'"):
        prepared(tiny(save_classifier), ["a", "a"])


def test_a_newer_format_is_refused(tiny, tmp_path):
    shutil.copytree(tiny(save_classifier, labels=tuple(TOPICS)), tmp_path, dirs_exist_ok=True)
    config = json.loads((tmp_path / "config.json").read_text())
    config["eartune"]["format_version"] += 1
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="newer eartune"):
        load_family(tmp_path, LoadOptions(device="cpu"))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_lora_targets_and_new_parts_cover_what_is_not_pretrained(tiny, architecture):
    family = prepared(tiny(save_classifier, architecture=architecture), list(TOPICS), lora=True)
    base = set(family.model.base_model.parameters())
    new = {weight for part in family.network.new_parts() for weight in part.parameters()}
    assert new == set(family.model.parameters()) - base
    targets = [layer.weight for layer in family.network.lora_layers()]
    assert len(targets) >= 4
    assert all(weight in base and isinstance(weight, torch.nn.Parameter) for weight in targets)
