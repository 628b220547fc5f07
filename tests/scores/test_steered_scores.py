import dataclasses

import pytest
from support.ctc import save_ctc
from support.scores import heard
from support.speech import write_manifest

import eartune
from eartune.cli.summary import show_change
from eartune.data.example import Example
from eartune.families.predictor import Traits
from eartune.inference.assess import assessment_of
from eartune.jobs.reporting import analyse, write_run_report
from eartune.report.analysis import Training
from eartune.scoring.hotwords import score_hotwords


@pytest.mark.parametrize(
    ("hotwords", "reference", "hypothesis", "expected"),
    [
        (["Ozempic"], "TAKE OZEMPIC, then ozempic.", "take Ozempic then oh zempic", (2, 0.5, 0)),
        (["cat"], "a category", "a cat", (0, None, 1)),
        (["New York"], "in New-York", "in new Yorkshire", (1, 0, 0)),
        (["New York", "York"], "in New York", "in York", (1, 0, 0)),
        (["New York", "York"], "in York", "in New York", (1, 1, 1)),
        (["北京"], "我在北京工作", "我在 北京。北京", (1, 1, 1)),
        (["Москва"], "это МОСКВА", "это москва", (1, 1, 0)),
        (["Élysée"], "à l'Élysée", "à l’élysée", (1, 1, 0)),
        (["삼성"], "삼성은 크다", "삼성은 크다", (1, 1, 0)),
        (["?!"], "what", "what", (0, None, 0)),
    ],
)
def test_occurrences_recall_and_false_alarms(hotwords, reference, hypothesis, expected):
    assert dataclasses.astuple(score_hotwords(hotwords, [(reference, hypothesis, None)]))[:3] == expected


def test_a_false_alarm_in_one_row_does_not_make_up_for_a_miss_in_another():
    scores = score_hotwords(["Ada"], [("ada", "aida", None), ("aid", "ada", None)])
    assert dataclasses.astuple(scores) == (1, 0, 1, ("Ada",))


@pytest.mark.parametrize("labeller", ["big/teacher", None])
def test_a_score_against_model_labelled_rows_says_so_everywhere(labeller, tmp_path, capsys):
    examples = [Example("a cat", seconds=1.0, labelled_by=labeller), Example("a dog", seconds=1.0)]
    this = assessment_of(Traits("any", "speech"), examples, [heard("a cat"), heard("a fog")])
    training = Training(2, 2.0, tmp_path / "metrics.jsonl", 1)
    write_run_report(tmp_path, "base", [analyse("validation", this, this)], {}, training)
    show_change("Validation", this.scores, this.scores, None)
    pages = [(tmp_path / name).read_text() for name in ("report.html", "model/README.md")]
    for shown in (*pages, capsys.readouterr().out):
        assert ("model-labelled rows (1 of 2, by big/teacher)" in shown) == bool(labeller)
    assert this.scores.to_json().get("model_labelled") == (labeller and {"rows": 1, "models": [labeller]})


def test_the_other_model_is_scored_without_what_it_cannot_obey(cli, tiny, tmp_path, monkeypatch):
    manifest = write_manifest(tmp_path, rows=2)
    word = manifest.read_text().splitlines()[1].split(",")[1].split()[0]
    this, other = eartune.load(tiny(save_ctc)), eartune.load(tiny(save_ctc, norm="layer"))

    monkeypatch.setattr(this._predictor.reader, "steered_by", ("hotwords", "prompt"))
    monkeypatch.setattr(other._predictor.reader, "steered_by", ("hotwords",))
    result = eartune.evaluate(
        this, manifest, against=other, hotwords=iter([word]), prompt="a", out=tmp_path / "out"
    )
    assert result.to_json()["against_unsteered"] == ["prompt"]
    assert result.hotwords.occurrences == result.against.hotwords.occurrences > 0
    page = (tmp_path / "out" / "report.html").read_text()
    assert "cannot obey --prompt" in page
    assert "hotword recall" in page
    with pytest.raises(eartune.OptionError, match="--prompt"):
        eartune.evaluate(other, manifest, against=this, prompt="a")
