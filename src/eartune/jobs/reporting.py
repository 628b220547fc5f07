"""Writing what a run or an evaluation found: the report, its tables and the model card."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from eartune.inference.assess import Assessment, compare, on_terms_of
from eartune.report.analysis import Analysis, Report, Training
from eartune.report.card import model_card
from eartune.report.page import write_page
from eartune.report.tables import write_predictions, write_suspects
from eartune.report.wording import short_name

PAGE, PREDICTIONS, SUSPECTS = "report.html", "predictions.jsonl", "suspects.csv"


def analyse(
    name: str, this: Assessment, other: Assessment | None, chose_checkpoint: bool = False
) -> Analysis:
    if other is None:
        return Analysis(short_name(name), this, chose_checkpoint=chose_checkpoint)
    other = on_terms_of(this, other)
    return Analysis(short_name(name), this, other, compare(this, other), chose_checkpoint)


def write_report(folder: Path, report: Report) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if report.analyses:
        write_predictions(folder / PREDICTIONS, report.analyses[0])
        write_suspects(folder / SUSPECTS, report.analyses[0])
    write_page(folder / PAGE, report)


def write_run_report(
    folder: Path,
    base_model: str,
    analyses: Sequence[Analysis],
    settings: Mapping[str, object],
    training: Training,
) -> None:
    report = Report(folder.resolve().name, short_name(base_model), analyses, settings, training)
    (folder / "model").mkdir(parents=True, exist_ok=True)
    card = model_card(report, training, base_model)
    (folder / "model" / "README.md").write_text(card, encoding="utf-8", errors="replace")
    write_report(folder, report)
