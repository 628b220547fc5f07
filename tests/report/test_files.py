import csv
import json
import re
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import pytest
import soundfile
import yaml
from support.scores import classified, heard, transcribed
from support.speech import babble

from eartune.audio.clip import ArrayClip, FileClip
from eartune.jobs.reporting import analyse, write_report, write_run_report
from eartune.prediction import Prediction
from eartune.report import sound
from eartune.report.analysis import Report, Training
from eartune.report.breakdown import breakdowns, commonest_edits
from eartune.report.curves import read_history
from eartune.report.wording import distinct_names

TEXTS = ["the cat sat on the mat"] * 20
GOOD = transcribed(TEXTS, TEXTS)
POOR = transcribed(TEXTS, ["the cat sat on a mat", "the cat on a hat"] * 10)


def write_run(
    folder,
    base_model="openai/whisper-tiny",
    settings=None,
    before=POOR,
    after=GOOD,
    tests=(),
    findings=(),
    best_step=1,
):
    analyses = [analyse("validation", after, before, chose_checkpoint=True)] if after else []
    analyses += [analyse(name, tuned, untuned) for name, untuned, tuned in tests]
    training = Training(800, 3840.0, folder / "metrics.jsonl", best_step, findings)
    write_run_report(folder, base_model, analyses, settings or {"lr": 5e-5}, training)
    return (folder / "report.html").read_text(), (folder / "model" / "README.md").read_text()


def write_evaluation(folder, this, other=None):
    write_report(folder, Report("model", other and "other", [analyse("rows.csv", this, other)]))
    return (folder / "report.html").read_text()


def test_a_run_says_what_it_gained_and_what_it_forgot(tmp_path):
    page, card = write_run(tmp_path, tests=[("old.csv", GOOD, POOR)])
    assert "<h1>Better on validation; worse on old.csv</h1>" in page
    assert "It lost ground on old.csv" in page
    assert "chose the checkpoint" in page and "chose the checkpoint" in card
    assert yaml.safe_load(card.split("---\n")[1])["base_model"] == "openai/whisper-tiny"
    for fact in ("800 rows", "64 minutes", "| lr | 5e-05 |", "WER 33.3%", "Worse: WER +33.3 points"):
        assert fact in card


def test_a_run_without_scores_still_has_a_report_and_a_card(tmp_path):
    page, card = write_run(tmp_path, before=None, after=None)
    assert "not scored" in page and "not been scored" in card


def test_neither_card_nor_page_names_a_local_folder(tmp_path):
    page, card = write_run(
        tmp_path,
        base_model="/home/secret/base",
        settings={"model": "/home/secret/base", "data": ["~/secret/a.csv", r"C:\Users\secret\b.csv"]},
        tests=[("/home/secret/test.csv", POOR, GOOD)],
        findings=["Rows /home/secret/my data/train.csv:4 and '/srv/secret/x.csv:9' gave no loss."],
    )
    assert "secret" not in page + card
    assert str(tmp_path) not in page + card
    assert "base_model" not in card
    assert "train.csv:4" in card and "test.csv" in card


def test_sets_and_models_with_one_name_are_told_apart():
    sets = ["/home/me/calls/test.csv", "/home/me/news/test.csv", "/home/me/dev.csv", "a/test.csv"]
    assert distinct_names(sets) == ["calls/test.csv", "news/test.csv", "dev.csv", "a/test.csv"]
    assert distinct_names(["/old/de/model", "C:\\new\\de\\model"]) == ["old/de/model", "new/de/model"]
    assert distinct_names(["/home/me/best"] * 2) == ["best"] * 2


def test_curves_survive_resumes_and_a_cut_line(tmp_path):
    records = [
        {"event": "update", "step": step, "loss": loss} for step, loss in ((1, 3), (2, 9), (2, 2), (3, None))
    ]
    records += [
        {"event": "validation", "step": step, "error": error} for step, error in ((0, 0.5), (2, 0.25))
    ]
    (tmp_path / "metrics.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records) + '{"ev')
    assert read_history(tmp_path / "metrics.jsonl").losses == [(1, 3), (2, 2)]
    assert "best checkpoint 25.0% at update 2" in write_run(tmp_path, best_step=2)[0]


def test_errors_are_broken_down_by_speaker_and_by_word():
    analysis = analyse(
        "rows", transcribed(["a b", "a b c", "a d"], ["a b", "x b", "x d e"], speakers="pqq"), None
    )
    by_speaker = breakdowns(analysis)[0]
    assert [(group.name, group.rows, group.rate) for group in by_speaker.groups] == [
        ("q", 2, 0.8),
        ("p", 1, 0),
    ]
    assert commonest_edits(analysis) == {
        "replace": [(("a", "x"), 2)],
        "delete": [(("c", ""), 1)],
        "insert": [(("", "e"), 1)],
    }


def test_confident_disagreement_outranks_a_higher_wer():
    hypotheses = [
        heard("some muddle of other words", 0.3),
        heard("we sold the horse", 0.97),
        heard("we sold the house", 0.97),
        replace(heard("no no no no", 0.99), stopped="loop"),
    ]
    analysis = analyse(
        "rows", transcribed(["we sold the kitchen"] * 2 + ["We sold the house."] * 2, hypotheses), None
    )
    assert analysis.this.tally.errors[0] > analysis.this.tally.errors[1]
    assert analysis.suspects() == [1, 0]


def test_without_confidences_nothing_is_suspected_and_the_page_says_why(tmp_path):
    assert "gave no confidences" in write_evaluation(tmp_path, transcribed(["a b"], [Prediction("a c")]))
    assert len((tmp_path / "suspects.csv").read_text().splitlines()) == 1


def test_a_classifiers_suspects_are_its_surest_mistakes():
    analysis = analyse("rows", classified("aaab", "bbab", "ab", [0.6, 0.99, 0.9, 0.9]), None)
    assert analysis.suspects() == [1, 0]


def test_a_formula_stays_text_in_the_spreadsheet_and_exact_in_the_predictions(tmp_path):
    write_evaluation(tmp_path, transcribed(["=SUM(A1) plus"], ["@once more"]))
    (row,) = csv.DictReader((tmp_path / "suspects.csv").read_text("utf-8-sig").splitlines())
    assert (row["line"], row["text"], row["hypothesis"]) == ("2", "'=SUM(A1) plus", "'@once more")
    assert json.loads((tmp_path / "predictions.jsonl").read_text())["text"] == "=SUM(A1) plus"


def test_the_page_does_not_grow_with_rows_speakers_or_text(tmp_path):
    def size(rows, words):
        texts = [" ".join(f"w{row}x{word}" for word in range(words)) for row in range(rows)]
        hypotheses = [text.replace("0 ", "o ") for text in texts]
        speakers = [f"s{row}" for row in range(rows)]
        return len(write_evaluation(tmp_path, transcribed(texts, hypotheses, speakers=speakers)))

    assert size(1000, 12) < 1.3 * size(100, 12)
    assert size(3, 3000) < 1.1 * size(3, 300)


def test_a_thousand_classes_fit_the_page(tmp_path):
    classes = [f"class {number}" for number in range(1000)]
    page = write_evaluation(tmp_path, classified(classes[:300], classes[700:], classes))
    assert "most confused of 600 classes" in page
    assert len(page) < 150_000


def test_audio_keeps_to_its_budget_and_says_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(sound, "BUDGET_BYTES", 400_000)
    clips = [FileClip(str(tmp_path / "gone.wav")), *[ArrayClip(babble(40), 16_000)] * 5]
    page = write_evaluation(tmp_path, transcribed(["a"] * 6, ["b"] * 6, clips=clips))
    assert 300_000 < sum(map(len, re.findall(r'src="(data:audio[^"]+)"', page))) <= 400_000
    for remark in ("could not be read", "plays the first 30 s", "left out to keep this page small"):
        assert remark in page


def test_the_embedded_clip_is_the_rows_own_stretch_of_its_file(tmp_path):
    soundfile.write(tmp_path / "long.wav", babble(6, rate=44_100), 44_100)
    (embedded,) = sound.embed([FileClip(str(tmp_path / "long.wav"), 1.0, 3.0)])
    samples, rate = soundfile.read(BytesIO(b64decode(embedded.source.split(",")[1])))
    assert len(samples) / rate == pytest.approx(2, abs=0.15)
