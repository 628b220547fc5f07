import copy
import csv
import json

import jiwer
import pandas
import pytest
from support.classifier import TOPICS, labelled_texts, save_classifier
from support.ctc import save_ctc
from support.speech import write_manifest

import eartune


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("speech"), rows=6)


@pytest.fixture(scope="module")
def classifier(tiny):
    return eartune.load(tiny(save_classifier, labels=tuple(TOPICS)))


def test_scores_are_those_of_the_models_own_transcripts(tiny, manifest, tmp_path):
    model = eartune.load(tiny(save_ctc))
    result = eartune.evaluate(model, manifest, out=tmp_path)
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    heard = [model.transcribe(manifest.parent / row["audio"]).text for row in rows]
    assert any(heard)
    assert result.raw.cer == pytest.approx(jiwer.cer([row["text"] for row in rows], heard))
    written = [json.loads(line) for line in (tmp_path / "predictions.jsonl").read_text().splitlines()]
    assert [(row["text"], row["hypothesis"]) for row in written] == [
        (row["text"], text) for row, text in zip(rows, heard, strict=True)
    ]
    assert eartune.score(tmp_path / "predictions.jsonl").cer_interval == result.cer_interval
    assert result.report == str(tmp_path / "report.html")
    assert copy.deepcopy(result).wer == result.wer


def test_against_adds_the_other_models_scores_and_the_difference(cli, tiny, manifest):
    this, other = tiny(save_ctc), tiny(save_ctc, norm="layer")
    result = cli("evaluate", this, manifest, "--against", other, "--json").json
    assert result["against"]["cer"] == eartune.evaluate(other, manifest).cer != result["cer"]
    assert result["difference"]["value"] == pytest.approx(result["wer"] - result["against"]["wer"])
    assert result["decode_seconds"] > 0
    assert "Too little data to tell" in cli("evaluate", this, manifest, "--against", this).out


def test_bad_rows_stop_it_unless_they_are_skipped(cli, tiny, manifest):
    damaged = manifest.with_name("damaged.csv")
    damaged.write_text(manifest.read_text() + "gone.wav,a cat,s9\n")
    refused = cli("evaluate", tiny(save_ctc), damaged)
    assert refused.code == 1
    assert "gone.wav" in refused.err
    result = cli("evaluate", tiny(save_ctc), damaged, "--skip-bad", "--json").json
    assert (result["rows"], result["skipped"]) == (6, 1)


def test_a_classifier_is_scored_on_its_own_labels(classifier, tmp_path):
    rows = labelled_texts(12, 0)
    guesses = classifier.classify([text for text, _ in rows])
    result = eartune.evaluate(classifier, rows, out=tmp_path)
    assert (
        result.accuracy
        == sum(guess.label == label for guess, (_, label) in zip(guesses, rows, strict=True)) / 12
    )
    assert {"rows", "accuracy", "accuracy_interval", "macro_f1", "decode_seconds"} <= result.to_json().keys()
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()


def test_the_summary_of_a_classifier_shows_baseline_and_unknown_labels(cli, tiny, tmp_path):
    rows = [*labelled_texts(9, 0), ("what is this", "stranger")]
    (tmp_path / "rows.csv").write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))
    outcome = cli("evaluate", tiny(save_classifier, labels=tuple(TOPICS)), tmp_path / "rows.csv")
    assert "Majority baseline" in outcome.out
    assert "rows.csv:11" in outcome.err
    assert "'stranger'" in outcome.err


def test_labels_that_are_all_unknown_are_refused(classifier):
    with pytest.raises(eartune.DataError, match="none is among the classes"):
        eartune.evaluate(classifier, [("some text", "x"), ("more text", "y")])


def test_a_model_without_a_head_is_sent_to_training(tiny):
    with pytest.raises(eartune.ModelError, match="eartune train"):
        eartune.evaluate(tiny(save_classifier), labelled_texts(6, 0))


def test_a_speech_model_is_not_compared_with_a_classifier(tiny, classifier, manifest):
    with pytest.raises(eartune.ModelError, match="same kind"):
        eartune.evaluate(tiny(save_ctc), manifest, against=classifier)


def test_out_replaces_neither_a_runs_report_nor_the_data(classifier, tmp_path):
    rows = labelled_texts(6, 0)
    data = tmp_path / "predictions.jsonl"
    data.write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows))
    with pytest.raises(eartune.OptionError, match="would be replaced"):
        eartune.evaluate(classifier, data, out=tmp_path)
    with pytest.raises(eartune.OptionError, match="no folder"):
        eartune.evaluate(classifier, rows, out=data)
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(eartune.OptionError, match="run folder"):
        eartune.evaluate(classifier, rows, out=tmp_path)


def test_several_sources_are_scored_pooled_and_apart(cli, tiny, manifest, tmp_path):
    header, *lines = manifest.read_text().splitlines()
    parts = [manifest.with_name(name) for name in ("first.csv", "second.csv")]
    for part, own in zip(parts, (lines[:2], lines[2:]), strict=True):
        part.write_text("\n".join([header, *own]))
    this, other = eartune.load(tiny(save_ctc)), eartune.load(tiny(save_ctc, norm="layer"))
    result = eartune.evaluate(this, parts, against=other, out=tmp_path)
    alone = [eartune.evaluate(this, each, against=other) for each in (manifest, *parts)]
    figures = [
        (each.rows, each.cer, each.against.cer, each.difference) for each in (result, *result.sources, *alone)
    ]
    assert figures[:3] == figures[3:]
    assert figures[1] != figures[2]
    assert [source["data"] for source in result.to_json()["sources"]] == list(map(str, parts))
    assert "second.csv" in (tmp_path / "report.html").read_text()
    shown = cli("evaluate", tiny(save_ctc), *parts).out
    assert all(
        title in shown for title in ("All 2 sources: 6 rows", "first.csv: 2 rows", "second.csv: 4 rows")
    )

    frame = pandas.DataFrame(result.each_row())
    assert list(frame.groupby("source").errors.sum() / frame.groupby("source").reference_length.sum()) == [
        source.wer for source in result.sources
    ]
    assert len(repr(result)) < 120


def test_scoring_options_are_refused_for_a_classifier(classifier):
    with pytest.raises(eartune.OptionError, match="--normalizer does not apply"):
        eartune.evaluate(classifier, labelled_texts(6, 0), normalizer="spoken")
