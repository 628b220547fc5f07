"""The model card that goes with a run's weights."""

import re

import yaml

from eartune import __version__
from eartune.report import caveats
from eartune.report.analysis import Analysis, Report, Training
from eartune.report.retention import retention
from eartune.report.wording import clipped, count, duration, is_hub_name, setting_values, without_folders
from eartune.results.scores import METRIC_NAMES, Scores, SpeechScores


def model_card(report: Report, training: Training, base_model: str) -> str:
    is_speech = training.seconds > 0
    pipeline = "automatic-speech-recognition" if is_speech else "text-classification"
    header = {"library_name": "transformers", "pipeline_tag": pipeline, "tags": ["eartune"]}
    if is_hub_name(base_model):
        header["base_model"] = base_model
    header |= training.licence
    named = training.licence.get("license_name") or training.licence.get("license")
    audio = f" ({duration(training.seconds)} of audio)" if is_speech else ""
    call = 'transcribe("recording.wav").text' if is_speech else 'classify(["some text"])[0].label'
    parts = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        f"# {_text(report.model)}",
        f"{_text(report.other_model)}, fine-tuned on {count(training.rows, 'row')}{audio} with eartune "
        f"{__version__}. The licences of that model{f' ({_text(named)})' if named else ''} and of the data "
        "apply to these weights.",
        "## Scores",
        *_scores(report),
        *_retention(report, training),
        "## Use",
        f'```python\nimport eartune\n\neartune.load("path/to/this/folder").{call}\n```',
        f'The folder is a plain transformers model too: `pipeline("{pipeline}", "path/to/this/folder")`.',
        "## Settings",
        _table(["setting", "value"], [list(map(_text, pair)) for pair in setting_values(report.settings)]),
    ]
    if training.findings:
        findings = (f"- {_text(without_folders(finding))}" for finding in training.findings)
        parts += ["## Noticed in training", "\n".join(findings)]
    return "\n\n".join(parts) + "\n"


def _scores(report: Report) -> list[str]:
    if not report.analyses:
        return ["This model has not been scored."]
    columns = ["data", "rows", "before", "after", "verdict"]
    remarks = ["Brackets hold 95% intervals."]
    if isinstance(scores := report.analyses[0].this.scores, SpeechScores):
        remarks.append(caveats.of_normalizer(scores))
    if any(analysis.chose_checkpoint for analysis in report.analyses):
        remarks.append("The validation rows chose the checkpoint, so their score is a little flattering.")
    for analysis in report.analyses:
        if caveat := caveats.of_labels(analysis.this.scores):
            remarks.append(_text(f"{analysis.name}: {caveat}"))
    return [_table(columns, [_line(analysis) for analysis in report.analyses]), " ".join(remarks)]


def _retention(report: Report, training: Training) -> list[str]:
    lines = [
        [_text(cell) for cell in (name, *figure)] for name, figures in retention(report) for figure in figures
    ]
    parts = [
        training.blend and f"The model is {training.blend:.0%} starting weights, mixed back after training.",
        lines and _table(["data", "figure", "before", "after"], lines),
        training.remark,
    ]
    return ["## What else changed", *(str(part) for part in parts if part)] if any(parts) else []


def _line(analysis: Analysis) -> list[str]:
    return [
        _text(analysis.name),
        f"{analysis.this.scores.rows:,}",
        _figures(analysis.other.scores) if analysis.other else "not scored",
        _figures(analysis.this.scores),
        analysis.difference.sentence() if analysis.difference else "",
    ]


def _figures(scores: Scores) -> str:
    low, high = scores.interval
    return ", ".join(
        f"{METRIC_NAMES[name]} {value:.1%}"
        + (f" ({100 * low:.1f} to {100 * high:.1f})" * (name == scores.metric))
        for name, value in scores.metrics().items()
    )


def _table(columns: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (columns, ["---"] * len(columns), *lines))


def _text(value: object) -> str:
    """On one line, with nothing that Markdown would act on."""
    plain = " ".join(clipped(value, 600).split())
    return (
        re.sub(r"[\\`*\[\]|#~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", plain)
        .replace("&", "&amp;")
        .replace("<", "&lt;")
    )
