"""Score a model on labelled rows, alone or against another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from eartune.data.example import Example, Problem
from eartune.data.read import all_of, is_source, read
from eartune.errors import DataError, ModelError, OptionError, RowError
from eartune.families.learner import Learns
from eartune.inference.assess import Assessment, assess, part_of
from eartune.inference.load import load_model
from eartune.inference.model import Model
from eartune.inference.scoring_rules import scoring_rules
from eartune.inference.steering import decode_options, warn_of_known_text
from eartune.jobs.evaluate.steering import steered_alike, steering_settings
from eartune.jobs.reporting import PAGE, PREDICTIONS, SUSPECTS, analyse, write_report
from eartune.jobs.strict_audit import Audit, strict_audit
from eartune.options import Data, DataOptions, DecodeOptions, LoadOptions, PathLike, takes_options
from eartune.options.commands import EvaluateOptions
from eartune.options.scoring import ScoringOptions
from eartune.options.steering import SteeringOptions as SteeringOptions
from eartune.paths import expanded
from eartune.progress import warn
from eartune.report import caveats as caveats
from eartune.report.analysis import Analysis, Report, highest
from eartune.report.tables import frame_rows
from eartune.report.wording import count, distinct_names, listed
from eartune.results.evaluate import Evaluation, Source, Suspect
from eartune.results.scores import Difference, Scores
from eartune.scoring.counting import require_scorable
from eartune.writing.output import Output

SUSPECTS_RETURNED = 10


@takes_options("evaluate")
def evaluate(
    model: PathLike | Model, data: Data, *more: Data, against: PathLike | Model | None = None, **keywords: Any
) -> Evaluation:
    """Score `model` by real decoding. With `out`, write report.html, predictions.jsonl and suspects.csv.

    Several sources, as a list or one after the other, are scored pooled and apart.
    `against` is a second model, which gets the same rows and options, but for steering that it cannot obey.
    """
    own, decoding = EvaluateOptions.from_keywords(keywords), DecodeOptions.from_keywords(keywords)
    rules = scoring_rules(keywords)
    folder = None if own.out is None else expanded(own.out)

    # Were a short job to find only one model's cached padding on disk, the two would hear unlike windows.
    loading = LoadOptions.from_keywords(keywords, is_reused=against is not None)
    this = load_model(model, loading)
    other = None if against is None else load_model(against, replace(loading, tokenizer=None))
    models = [this, other] if other else [this]
    modality = this._predictor.traits.modality
    if other and other._predictor.traits.modality != modality:
        raise ModelError(
            f"{this._name} is a {modality} model and {other._name} is not, so no rows suit both. "
            "Give --against a model of the same kind."
        )
    for each in models:
        decoding.require_applicable(each._predictor.traits, "evaluate")
    ScoringOptions.from_keywords(keywords).require_applicable(this._predictor.traits, "evaluate")
    steered, unsteered = [decode_options(keywords, this._predictor, "evaluate")], None
    if other:
        options, unsteered = steered_alike(other, keywords, steered[0])
        steered.append(options)

    def faults(example: Example) -> Iterator[Problem]:
        found = (problem for each in models for problem in each._predictor.input_faults(example, decoding))
        yield from dict.fromkeys(found)
        try:
            require_scorable(example.text if modality == "speech" else "", "transcript")
        except RowError as error:
            yield Problem.of(error, example.file, example.line)

    reading = DataOptions.from_keywords(keywords)
    corpora = [
        all_of(read(source, reading, modality=modality, role="test")) for source in _sources(data, *more)
    ]
    decode_labels = this._predictor.learner.decode_labels if isinstance(this._predictor, Learns) else None
    audits = [
        strict_audit(each, faults=faults, decode_labels=decode_labels, skip_bad=own.skip_bad)
        for each in corpora
    ]
    examples = [example for audit in audits for example in audit.examples]
    for each in models:
        _check_labels(each, examples)
    if folder:
        _claim(folder, examples)
    warn_of_known_text(steered[0], examples)

    assessments = [
        assess(each._predictor, examples, options, rules)
        for each, options in zip(models, steered, strict=True)
    ]
    name = f"all {len(corpora)} sources" if corpora[1:] else corpora[0].name
    pooled = analyse(name, assessments[0], assessments[1] if other else None)
    names = _names([corpus.name for corpus in corpora])
    parts = list(_apart(assessments, names, audits)) if corpora[1:] else []
    if folder:
        model_names = distinct_names([each._name for each in models])
        settings = decoding.given() | steering_settings(keywords, steered[0])
        against_name = model_names[1] if other else None
        write_report(
            folder, Report(model_names[0], against_name, [pooled, *parts], settings, None, unsteered or ())
        )
    return Evaluation(
        *_compared(pooled),
        suspects=tuple(_suspect(pooled, row) for row in highest(pooled.suspicions, SUSPECTS_RETURNED)),
        skipped=sum(audit.skipped for audit in audits),
        report=str(folder / PAGE) if folder else None,
        window=assessments[0].window,
        against_unsteered=unsteered or None,
        sources=tuple(
            Source(*_compared(part), data=name, skipped=audit.skipped)
            for part, name, audit in zip(parts or [pooled], names, audits, strict=True)
        ),
        _rows=frame_rows(
            pooled, [name for name, audit in zip(names, audits, strict=True) for _ in audit.examples]
        ),
    )


def _sources(*given: Data) -> Iterator[object]:
    for data in given:
        yield from data if isinstance(data, list | tuple) and data and all(map(is_source, data)) else [data]


def _names(names: Sequence[str]) -> list[str]:
    """Two frames have the same name, so each gets its place."""
    return [f"{name} {place}" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def _apart(whole: Sequence[Assessment], names: Sequence[str], audits: Sequence[Audit]) -> Iterator[Analysis]:
    edges = pairwise(accumulate((len(audit.examples) for audit in audits), initial=0))
    for name, (start, end) in zip(distinct_names(names), edges, strict=True):
        this, *other = (part_of(each, slice(start, end)) for each in whole)
        yield replace(analyse(name, this, other[0] if other else None), is_part=True)


def _compared(analysis: Analysis) -> tuple[Scores, Scores | None, Difference | None]:
    return analysis.this.scores, analysis.other.scores if analysis.other else None, analysis.difference


def _check_labels(model: Model, examples: Sequence[Example]) -> None:
    predictor = model._predictor
    known = [str(label) for label in predictor.traits.labels]
    strangers = [example for example in examples if str(example.label) not in known]
    if not predictor.traits.classifies or not strangers:
        return
    labels = listed([repr(label) for label in dict.fromkeys(str(example.label) for example in strangers)])
    if len(strangers) < len(examples):
        warn(
            f"{strangers[0].where}  {model._name} has no class for {labels}, "
            f"so it is certain to be wrong on {count(len(strangers), 'row')}."
        )
        return
    predictor.predict([], DecodeOptions())  # a model with no trained head says so itself
    raise DataError(
        f"{strangers[0].file} has the labels {labels}, and none is among the classes of {model._name}: "
        f"{listed(list(map(repr, known)))}. Write the labels as the model does, or check --label-column."
    )


def _claim(folder: Path, examples: Sequence[Example]) -> None:
    """Find out before decoding, and not after, that the results cannot go here."""
    if (folder / "run.json").exists():
        raise OptionError(
            f"--out is the run folder {folder}, whose own report would be replaced. "
            f"Choose another folder, such as {folder / 'test'}."
        )
    written = {(folder / name).resolve() for name in (PREDICTIONS, SUSPECTS)}
    for file in {example.file for example in examples}:
        if Path(file).resolve() in written:
            raise OptionError(f"--out is {folder}, where {file} would be replaced. Choose another folder.")
    Output(folder, "evaluate").check()


def _suspect(analysis: Analysis, row: int) -> Suspect:
    example = analysis.this.examples[row]
    label = None if analysis.is_speech else example.label
    hypothesis, suspicion = analysis.this.hypotheses[row], float(analysis.suspicions[row])
    return Suspect(example.file, example.line, example.text, hypothesis, suspicion, label)
