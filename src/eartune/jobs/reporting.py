"""Writing what a run or an evaluation found: the report, its tables and the model card."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eartune.inference.assess import Assessment, compare, on_terms_of
from eartune.options import Seconds
from eartune.report.analysis import Analysis, Report, Training
from eartune.report.card import model_card
from eartune.report.page import write_page
from eartune.report.tables import write_predictions, write_suspects
from eartune.report.wording import distinct_names, short_name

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
    run_folder: Path,
    *,
    base_model: str,
    settings: Mapping[str, Any],
    rows: int,
    seconds: Seconds,
    before: Assessment | None,
    after: Assessment | None,
    tests: Sequence[tuple[str, Assessment | None, Assessment]],
    findings: Sequence[str],
    card_folder: Path,
) -> None:
    """`after` is on the rows that chose the checkpoint; each test is (name, before, after)."""
    analyses = [analyse("validation", after, before, chose_checkpoint=True)] if after else []
    for name, (_, test_before, test_after) in zip(
        distinct_names([test[0] for test in tests]), tests, strict=True
    ):
        analyses.append(analyse(name, test_after, test_before))
    training = Training(rows, seconds, run_folder / "metrics.jsonl", findings)
    report = Report(run_folder.resolve().name, short_name(base_model), analyses, settings, training)
    card_folder.mkdir(parents=True, exist_ok=True)
    card = model_card(report, training, base_model)
    (card_folder / "README.md").write_text(card, encoding="utf-8", errors="replace")
    write_report(run_folder, report)
