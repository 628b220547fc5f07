"""The verdict in a line, and what the figures suggest doing next."""

from collections.abc import Iterator

from eartune.report import caveats
from eartune.report.analysis import Analysis, Report, is_poor_judge
from eartune.report.breakdown import breakdowns
from eartune.report.curves import History
from eartune.report.wording import clipped, count, listed, without_folders
from eartune.results.scores import METRIC_NAMES, ClassScores, SpeechScores

FINDINGS_SHOWN = 10
STRONG_SUSPICION = 0.7
LARGE_SHARE = 0.15  # of all errors
ROWS_TO_JUDGE = 10  # a speaker or class with fewer is not singled out


def headline(report: Report) -> str:
    by_verdict: dict[str, list[str]] = {}
    for analysis in report.analyses:
        # A source with too few rows for a verdict of its own does not cast doubt on the pooled one.
        if (difference := analysis.difference) and (
            not analysis.is_part or difference.verdict in ("better", "worse")
        ):
            verdict = difference.verdict + " mostly in spelling" * difference.is_mostly_spelling
            by_verdict.setdefault(verdict, []).append(clipped(analysis.name, 60))
    if not by_verdict:
        if not report.analyses:
            return "Trained, and not scored"
        first = report.analyses[0]
        return _capitalised(f"{first.this.scores.headline()} on {clipped(first.name, 60)}")
    if len(by_verdict) > 1:
        parts = (f"{verdict} on {listed(names)}" for verdict, names in by_verdict.items())
        return _capitalised("; ".join(parts))
    (verdict,) = by_verdict
    other = "the model it started from" if report.training else clipped(report.other_model, 80)
    if any(caveats.of_labels(analysis.this.scores) for analysis in report.analyses):
        other += ", against model-labelled rows"
    if (word := verdict.split()[0]) in ("better", "worse"):
        return f"{word.capitalize()} than {other}" + ", but mostly in spelling" * (word != verdict)
    return f"Too little data to tell it from {other}"


def next_steps(report: Report, history: History) -> list[str]:
    """Sentences, the most pressing first. Commands and options stand in backticks."""
    findings = report.training.findings if report.training else ()
    steps = [clipped(without_folders(finding), 600) for finding in findings[:FINDINGS_SHOWN]]
    if not report.analyses:
        return [*steps, "Score it on rows that it was not trained on, with `eartune evaluate`."]
    first = report.analyses[0]
    steps += _on_differences(report)
    scores = first.this.scores
    steps += _on_speech(first, scores) if isinstance(scores, SpeechScores) else _on_classes(report, scores)
    if is_poor_judge(scores):
        steps.append(
            "The model gets most of this wrong, so its suspects say little about the labels. Check that the "
            "language and columns are the right ones, and train it on more rows like these."
        )
    elif strong := int((first.suspicions >= STRONG_SUSPICION).sum()):
        steps.append(
            f"Review the top of `suspects.csv`: on {count(strong, 'row')} the model is sure of something "
            "other than the label, which may be the one at fault."
        )
    errors = [error for _, error in history.errors]
    if len(errors) > 2 and 0 < errors[-1] < min(errors[:-1]):
        steps.append("The last validation was the best, so more `--epochs` may gain more.")
    if all(analysis.chose_checkpoint for analysis in report.analyses):
        steps.append("Add `--test DATA` for a figure from rows that had no say in choosing the checkpoint.")
    return steps


def _on_differences(report: Report) -> Iterator[str]:
    verdicts = [
        (analysis, analysis.difference.verdict) for analysis in report.analyses if analysis.difference
    ]
    gained = any(verdict == "better" for _, verdict in verdicts)
    if report.training and (worse := [analysis.name for analysis, verdict in verdicts if verdict == "worse"]):
        yield (
            f"It lost ground on {listed(worse)}. Mix such rows into the training data, or change the "
            "model less: a lower `--lr`, fewer `--epochs` or `--lora`."
            if gained
            else "Training made it worse, so keep the starting model for now. Look for faulty rows with "
            "`eartune check`, and try a lower `--lr`."
        )
    unclear = [
        analysis
        for analysis in report.analyses
        if analysis.difference
        and analysis.difference.verdict not in ("better", "worse")
        and analysis.difference.improved + analysis.difference.worsened
    ]
    if unclear:
        more = "speakers" if unclear[0].this.tally.resampled == "speakers" else "rows"
        names = listed([analysis.name for analysis in unclear])
        yield f"The difference on {names} could be chance. Score on more {more} before you choose a model."


def _on_speech(analysis: Analysis, scores: SpeechScores) -> Iterator[str]:
    errors, name = analysis.this.tally.errors, METRIC_NAMES[scores.metric]
    if scores.resampled == "speakers" and scores.interval[1] - scores.interval[0] > max(scores.error, 0.1):
        yield (
            f"The interval is wide, because it is for new speakers and rests on these {scores.speakers}. "
            "Scoring more speakers narrows it most."
        )
    if scores.hotwords and scores.hotwords.missed:
        yield (
            f"The hotwords missed most are {listed(list(scores.hotwords.missed[:4]))}. Give them more weight "
            "in the list, or train on rows that say them."
        )
    if scores.stopped:
        yield (
            f"Decoding looped or ran too long on {count(scores.stopped, 'row')}. Listen for noise or music "
            "there, and check `--language`."
        )
    spelling = errors.sum() - analysis.this.tally.without_spelling().errors.sum()
    if spelling > LARGE_SHARE * errors.sum():
        yield (
            f"{spelling / errors.sum():.0%} of the errors are only spelling, such as numbers in digits on one side. "
            "If that does not matter to you, let the spoken figures lead, with `--normalizer spoken`."
        )
    for breakdown in breakdowns(analysis):
        judged = [group for group in breakdown.groups if group.rows >= ROWS_TO_JUDGE]
        worst = max(judged, key=lambda group: group.rate, default=None)
        if worst and worst.rate > 1.5 * scores.error and worst.errors > LARGE_SHARE * errors.sum():
            who = (
                f"Clips of {worst.name}"
                if breakdown.title == "duration"
                else f"Rows of {breakdown.title} {worst.name}"
            )
            yield (
                f"{clipped(who, 80)} have {name} {worst.rate:.1%}, against {scores.error:.1%} overall. "
                "More training data like them should help most."
            )


def _on_classes(report: Report, scores: ClassScores) -> Iterator[str]:
    if scores.unknown_labels:
        names = listed([repr(label) for label in scores.unknown_labels])
        yield f"The model has no class for {names}, so those rows count as wrong. Check their spelling."
    if scores.accuracy_interval[0] <= scores.majority.accuracy < 1:
        yield (
            f"Its accuracy is not clearly above the {scores.majority.accuracy:.1%} of always answering "
            f"{clipped(repr(scores.majority.label), 60)}. It needs more rows or more training."
        )
    judged = [figures for figures in scores.classes if figures.rows >= ROWS_TO_JUDGE]
    weakest = min(judged, key=lambda figures: figures.f1, default=None)
    if weakest and weakest.f1 < scores.macro_f1 - 0.05:
        weights = (
            "" if report.settings.get("class_weights") else ", or train with `--class-weights` if it is rare"
        )
        yield (
            f"The weakest class is {clipped(repr(weakest.label), 60)}, with F1 {weakest.f1:.1%}. "
            f"Add rows of it{weights}."
        )


def _capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]
