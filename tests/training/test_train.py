"""The main job, from the outside."""

import json
import logging

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.runs import BUILDERS, command, distance, job, logged, weights
from support.speech import SENTENCES, babble, write_manifest

import eartune
from eartune.data.example import Example
from eartune.data.plan import Unit, micro_batches, plan_updates
from eartune.training import loop


@pytest.mark.parametrize("family", BUILDERS)
def test_a_run_gives_the_promised_folder_and_json(family, tiny, tmp_path, cli):
    options, out = job(family, tiny, tmp_path), tmp_path / "run"
    outcome = cli(*command(**options, out=out, epochs=2, test=options["data"], json=True))
    assert outcome.code == 0, outcome.err
    result = outcome.json
    assert result["steps"] == len(logged(out)) and result["resumed_from"] == result["skipped"] == 0
    assert (result["before"] is None) == (family == "classifier")  # which has no head yet
    assert (result["audio_seconds"] > 0) == (family != "classifier")
    assert len(logged(out, "validation")) == 2 and "--lr 0.001" in outcome.err and "loss" in outcome.err
    for name in ("model/config.json", "model/README.md", "run.json", "predictions.jsonl", "report.html"):
        assert (out / name).is_file()
    assert (out / "model/model.safetensors").stat().st_mode == (out / "run.json").stat().st_mode

    # The saved model scores what the run said that it does.
    figure = "accuracy" if family == "classifier" else "cer"
    assert getattr(eartune.evaluate(out, options["data"]), figure) == result["tests"][0]["after"][figure]
    assert getattr(eartune.evaluate(out, out / "validation.jsonl"), figure) == result["after"][figure]


def test_training_learns_and_prints_nothing(tiny, tmp_path, capfd):
    options = job("whisper", tiny, tmp_path, rows=4) | {"lr": 1e-2}
    capfd.readouterr()
    state = torch.get_rng_state()
    result = eartune.train(
        **options, out=tmp_path / "run", epochs=80, eval=options["data"], eval_every=80, no_augment=True
    )
    assert result.before.wer >= 1 and result.after.wer == 0 and result.shuffled_error > 0.9
    assert result.audio_seconds == pytest.approx(80 * (0.6 + 0.97 + 1.34 + 0.71))
    assert capfd.readouterr() == ("", "") and torch.equal(state, torch.get_rng_state())


def scripted_validation(monkeypatch, errors):
    remaining = iter(errors)
    monkeypatch.setattr(
        "eartune.jobs.train.fitting.Fitting._validate",
        lambda self, step: loop.Validation(next(remaining), {}, ""),
    )


def test_the_best_weights_are_kept_and_patience_stops_the_run(tiny, tmp_path, monkeypatch):
    options = job("classifier", tiny, tmp_path) | {"max_steps": 9, "eval_every": 1, "save_every": 2}
    scripted_validation(monkeypatch, [0.5, 0.2, 0.3, 0.4, 0.5])
    result = eartune.train(**options, out=tmp_path / "run", patience=3)
    assert (result.steps, result.best_step) == (5, 2)
    assert "keeps getting worse" in result.findings[0] and "--lr" in result.findings[0]

    from safetensors.torch import load_file

    scripted_validation(monkeypatch, [0.5, 0.2, 0.3])
    eartune.train(**options, out=tmp_path / "short", patience=1)
    at_two, at_three = (
        load_file(tmp_path / f"short/checkpoints/step-0000000{n}/weights.safetensors") for n in (2, 3)
    )
    assert torch.equal(weights(tmp_path / "run")["classifier.weight"], at_two["classifier.weight"])
    assert not torch.equal(at_two["classifier.weight"], at_three["classifier.weight"])


def test_of_tied_validations_the_report_names_the_one_that_was_kept(tiny, tmp_path, monkeypatch):
    scripted_validation(monkeypatch, [0.5, 0.2, 0.2, 0.3])
    result = eartune.train(
        **job("classifier", tiny, tmp_path), out=tmp_path / "run", max_steps=4, eval_every=1
    )
    assert result.best_step == 3
    assert "best checkpoint 80.0% at update 3" in result.report.read_text()


def test_a_model_that_got_worse_and_a_deaf_decoder_are_named(tiny, tmp_path):
    options = job("whisper", tiny, tmp_path, rows=4) | {"lr": 1e-2, "no_augment": True}
    good = eartune.train(**options, out=tmp_path / "good", epochs=80, no_eval=True, freeze="encoder").model
    wrong = [(babble(1.0, row), 16_000, "one more") for row in range(4)]
    result = eartune.train(
        wrong, tmp_path / "bad", model=good, eval=options["data"], epochs=30, lr=1e-2, eval_every=30
    )
    assert any("got worse" in finding for finding in result.findings)
    assert any("ignores its audio" in finding for finding in result.findings)


def test_bad_rows_stop_the_run_before_it_begins_unless_skipped(tiny, tmp_path, cli):
    options, out = job("ctc", tiny, tmp_path) | {"max_steps": 1}, tmp_path / "run"
    held = write_manifest(tmp_path, 4, "dev.csv", seed=1)
    (tmp_path / "clip-0-3.wav").unlink()
    (tmp_path / "clip-1-0.wav").write_text("not audio")
    refused = cli(*command(**options, out=out, eval=held))
    assert refused.code == 1 and "train.csv:5" in refused.err and "dev.csv:2" in refused.err
    assert not out.exists()
    assert cli(*command(**options, out=out, eval=held, skip_bad=True, json=True)).json["skipped"] == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lr": -1}, "--lr"),
        ({"seed": 2**64}, "--seed"),
        ({"epochs": 1e30}, "--epochs"),
        ({"freeze": "decoder"}, "--freeze"),
        ({"device": "cuda:9"}, "--device"),
        ({"class_weights": True}, "--class-weights"),
        ({"window": "full"}, "--window"),
        ({"no_eval": True, "patience": 2}, "--patience"),
        ({"model": "./nowhere"}, "no folder"),
    ],
)
def test_an_unusable_option_is_named(tiny, tmp_path, cli, options, cause):
    outcome = cli(*command(**job("ctc", tiny, tmp_path) | options, out=tmp_path / "run"))
    assert outcome.code == 2 and cause in outcome.err and not (tmp_path / "run").exists()


def test_resolved_settings_repeat_a_run(tiny, tmp_path, cli):
    options = job("ctc", tiny, tmp_path)
    del options["lr"]
    eartune.train(**options, out=tmp_path / "first", max_steps=3, seed=7)
    stored = tmp_path / "first" / "run.json"
    assert json.loads(stored.read_text())["settings"]["lr"] > 0
    assert cli("train", "--config", stored, "--out", tmp_path / "again").code == 0
    assert cli("train", "--config", stored.parent, "--out", tmp_path / "other", "--seed", 0).code == 0
    assert (
        distance(tmp_path / "first", tmp_path / "again")
        == 0
        < distance(tmp_path / "first", tmp_path / "other")
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "data: train.csv\nmax-steps: 1\nlr: 5e-4\nlanguage: no\nno_eval: yes\n"),
        (
            "a.toml",
            'data = ["train.csv"]\ntext_column = 2\nmax_steps = 1\nlr = 5e-4\nlanguage = "no"\nno-eval = true\n',
        ),
        ("a.json", '{"data": "train.csv", "max_steps": 1, "lr": 0.0005, "language": "no", "no_eval": true}'),
    ],
)
def test_a_config_file_takes_the_flags_names(tiny, tmp_path, name, text):
    model = job("whisper", tiny, tmp_path, rows=4)["model"]
    (tmp_path / name).write_text(text)
    result = eartune.train(config=tmp_path / name, out=tmp_path / "run", model=model)
    settings = json.loads((tmp_path / "run" / "run.json").read_text())["settings"]
    assert (result.steps, result.after, settings["lr"], settings["language"]) == (1, None, 5e-4, "no")


def test_a_misspelt_setting_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("epoch: 3\n")
    with pytest.raises(eartune.OptionError, match="Did you mean epochs"):
        eartune.train("train.csv", tmp_path / "run", config=tmp_path / "a.yaml")


def test_tensorboard_gets_the_losses(tiny, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    out = tmp_path / "run"
    eartune.train(**job("classifier", tiny, tmp_path), out=out, max_steps=2, no_eval=True, tensorboard=True)
    values = [
        event.value for event in EventAccumulator(str(out / "tensorboard")).Reload().Scalars("update/loss")
    ]
    assert values == pytest.approx([line["loss"] for line in logged(out)])


@pytest.mark.parametrize("family", BUILDERS)
def test_a_frozen_encoder_stays_and_its_cache_changes_nothing(family, tiny, tmp_path, caplog):
    caplog.set_level(logging.INFO, "eartune")
    options = job(family, tiny, tmp_path, rows=8) | {"epochs": 2, "no_eval": True, "dropout": 0.0}
    for name, more in {"cached": {}, "uncached": {"cache_gb": 0}, "thawed": {"freeze": None}}.items():
        eartune.train(**{**options, "freeze": "encoder", **more}, out=tmp_path / name)
    assert "cached for 100%" in caplog.text and not list((tmp_path / "cached").rglob("frozen/*"))
    cached, uncached, thawed = (
        [line["loss"] for line in logged(tmp_path / name)] for name in ("cached", "uncached", "thawed")
    )
    assert cached == pytest.approx(uncached, rel=1e-4) and cached != pytest.approx(thawed, rel=1e-3)

    from safetensors.torch import load_file

    base = load_file(options["model"] / "model.safetensors")
    tuned = {name.removeprefix("bert."): value for name, value in weights(tmp_path / "cached").items()}
    layers = [name for name in base if "encoder.layer" in name and not name.startswith("decoder")]
    assert layers and all(torch.equal(base[name], tuned[name.removeprefix("bert.")]) for name in layers)


@pytest.mark.parametrize("family", BUILDERS)
def test_lora_is_merged_into_a_stock_model_with_its_new_head(family, tiny, tmp_path, monkeypatch):
    from eartune.families.predictor import Input
    from eartune.families.registry import load_family
    from eartune.options import DecodeOptions, LoadOptions
    from eartune.training.trainable import Trainable

    def logits(loaded):
        row = Input(Example("my card is lost"), None if family == "classifier" else babble(0.3))
        return loaded.predict([row], DecodeOptions(logits=True))[0].logits

    seen, merge = {}, Trainable.merge

    def watched(self):
        seen.update(logits=logits(self.family), names=list(self.parameters))
        merge(self)

    monkeypatch.setattr(Trainable, "merge", watched)
    options = job(family, tiny, tmp_path) | {"lr": 1e-2}
    if family == "ctc":
        options["model"] = tiny(BUILDERS["ctc"], head=False)
    eartune.train(**options, out=tmp_path / "run", max_steps=4, no_eval=True, lora_rank=2)
    assert any("lora_" in name for name in seen["names"])
    assert not any("lora" in name or "base_layer" in name for name in weights(tmp_path / "run"))
    assert np.allclose(logits(load_family(tmp_path / "run", LoadOptions())), seen["logits"], atol=1e-4)
    if family in ("whisper", "encoder-decoder"):
        assert not np.allclose(
            logits(load_family(options["model"], LoadOptions())), seen["logits"], atol=1e-2
        )


def test_an_endless_stream_needs_max_steps_and_resumes_from_its_spool(tiny, tmp_path):
    def endless():
        for row in range(10**9):
            yield {"text": f"{SENTENCES[row % 8]} {row}", "label": "ab"[row % 2]}

    options = {"model": tiny(BUILDERS["classifier"]), "batch_size": 4, "no_eval": True}
    with pytest.raises(eartune.OptionError, match="--max-steps"):
        eartune.train(endless(), tmp_path / "run", **options)
    assert eartune.train(endless(), tmp_path / "run", max_steps=2, **options).steps == 2
    assert eartune.train(endless(), tmp_path / "run", max_steps=4, **options).resumed_from == 2


@given(st.lists(st.floats(0.1, 30), min_size=1, max_size=200), st.integers(1, 150), st.booleans())
def test_the_plan_deals_every_unit_once_into_updates_that_are_never_empty(lengths, updates, by_seconds):
    units = [Unit((Example(line=row),), length) for row, length in enumerate(lengths)]
    plan = plan_updates(units, updates, np.random.default_rng(0), by_seconds=by_seconds)
    assert len(plan) == min(updates, len(units)) and all(plan)
    batches = [batch for update in plan for batch in micro_batches(update, 40)]
    assert sorted(unit.example.line for batch in batches for unit in batch) == list(range(len(units)))
    assert all(len(batch) == 1 or len(batch) * max(unit.length for unit in batch) <= 40 for batch in batches)


def test_a_corpus_validates_on_its_own_split_unless_that_is_trained_on(tiny, tmp_path):
    corpus = tmp_path / "corpus"
    options = job("ctc", tiny, corpus) | {"data": corpus, "max_steps": 1}
    write_manifest(corpus, 7, "dev.csv", seed=1)
    assert eartune.train(**options, out=tmp_path / "own").after.rows == 7
    assert eartune.train(**options, out=tmp_path / "held", split="dev").after.rows < 7


def test_a_longer_run_validates_at_its_own_pace_and_says_what_changed(tiny, tmp_path, caplog):
    caplog.set_level(logging.INFO, "eartune")
    options = job("classifier", tiny, tmp_path) | {"out": tmp_path / "run", "batch_size": 16}
    eartune.train(**options, epochs=1)
    eartune.train(**options, epochs=30)
    assert len(logged(options["out"], "validation")) == 1 + 10
    assert "is now to take 30" in caplog.text


def test_a_streams_skipped_rows_add_to_those_of_the_validation_data(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("eartune.data.stream.BUFFER_ROWS", 8)
    rows = [{"text": f"{SENTENCES[row % 8]} {row}", "label": "ab"[row % 2]} for row in range(24)]
    held = [{"text": text, "label": "a"} for text in ("", "one", "two")]
    rows[12]["text"] = ""
    options = {"model": tiny(BUILDERS["classifier"]), "batch_size": 8, "max_steps": 3, "skip_bad": True}
    assert eartune.train(iter(rows), tmp_path / "run", eval=held, **options).skipped == 2
