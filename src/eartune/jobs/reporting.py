"""Writing what a run or an evaluation found: the report, its tables and the model card."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from eartune.inference.assess import Assessment, compare, on_terms_of
from eartune.report.analysis import Analysis, Report, Training
from eartune.report.card import model_card
from eartune.report.page import write_page
from eartune.report.tables import write_predictions, write_suspects
from eartune.report.wording import short_name
from eartune.writing.atomic import explained_write
from eartune.writing.output import Output

PAGE, PREDICTIONS, SUSPECTS = "report.html", "predictions.jsonl", "suspects.csv"
CARD = "README.md"


def analyse(
    name: str, this: Assessment, other: Assessment | None, chose_checkpoint: bool = False
) -> Analysis:
    if other is None:
        return Analysis(short_name(name), this, chose_checkpoint=chose_checkpoint)
    other = on_terms_of(this, other)
    return Analysis(short_name(name), this, other, compare(this, other), chose_checkpoint)


def write_report(folder: Path, report: Report) -> None:
    # A run writes its report again whenever its cache is gone, which is no reason to move what the user mended.
    with Output(folder, "report").staged(spare_edits=report.training is not None) as stage:
        if report.analyses:
            with explained_write(folder / PREDICTIONS):
                write_predictions(stage / PREDICTIONS, report.analyses[0])
            with explained_write(folder / SUSPECTS):
                write_suspects(stage / SUSPECTS, report.analyses[0])
        with explained_write(folder / PAGE):
            write_page(stage / PAGE, report)


def write_run_report(
    folder: Path,
    base_model: str,
    analyses: Sequence[Analysis],
    settings: Mapping[str, object],
    training: Training,
) -> None:
    report = Report(folder.resolve().name, short_name(base_model), analyses, settings, training)
    with Output(folder / "model", "card").staged(spare_edits=True, named=CARD) as stage:
        (stage / CARD).write_text(
            model_card(report, training, base_model), encoding="utf-8", errors="replace"
        )
    write_report(folder, report)
