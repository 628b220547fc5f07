import subprocess
import sys

import jiwer
import pytest

import eartune

ROWS = [("The cat sat.", "the cat sat"), ("A dog ran", "a fog"), ("", "uh"), ("NA", "")]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "output.csv"
    path.write_text("text,hypothesis\n" + "".join(f"{text},{heard}\n" for text, heard in ROWS))
    return path


def test_json_has_the_promised_figures(cli, table):
    scores = cli("score", table, "--json").json
    assert (scores["rows"], scores["wer"]) == (4, pytest.approx(4 / 7))
    assert scores["raw"]["wer"] == pytest.approx(jiwer.wer(*map(list, zip(*ROWS, strict=True))))
    assert scores["wer_interval"][0] < scores["wer"] < scores["wer_interval"][1]
    assert scores["normalizer"] == {"name": "default", "version": 2}
    assert "decode_seconds" not in scores
    assert eartune.score([{"text": text, "hypothesis": heard} for text, heard in ROWS]).to_json() == scores


def test_the_summary_gives_the_interval(cli, table):
    assert "WER 57.1% (95% interval" in cli("score", table).out


def test_a_table_without_hypotheses_is_refused(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("audio,text\na.wav,hello\n")
    outcome = cli("score", tmp_path / "rows.csv")
    assert outcome.code == 2
    assert "hypothesis" in outcome.err


def test_scoring_does_not_import_torch(table):
    script = "import sys, eartune; eartune.score(sys.argv[1]); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, table], check=False).returncode == 0


def test_a_classifiers_predictions_are_not_taken_for_transcripts():
    rows = [
        {"text": "good film", "label": "yes", "hypothesis": "no"},
        {"text": "dull", "label": "no", "hypothesis": "no"},
    ]
    with pytest.raises(eartune.DataError, match="class labels"):
        eartune.score(rows)
    assert eartune.score([{"text": "yes", "label": "yes", "hypothesis": "yes"}]).wer == 0
