"""Score a model on labelled rows, alone or against another."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from eartune.data.example import Example, Problem
from eartune.data.read import all_of, read
from eartune.errors import DataError, ModelError, OptionError
from eartune.families.learner import Learns
from eartune.inference.assess import assess
from eartune.inference.load import load_model
from eartune.inference.model import Model
from eartune.inference.steering import decode_options, warn_of_known_text
from eartune.jobs.reporting import PAGE, PREDICTIONS, SUSPECTS, analyse, write_report
from eartune.jobs.strict_audit import strict_audit
from eartune.options import Data, DataOptions, DecodeOptions, LoadOptions, PathLike, takes_options
from eartune.options.commands import EvaluateOptions
from eartune.options.steering import SteeringOptions
from eartune.paths import claim, expanded
from eartune.progress import warn
from eartune.report import caveats
from eartune.report.analysis import Analysis, Report, highest
from eartune.report.wording import count, distinct_names, listed
from eartune.results.evaluate import Evaluation, Suspect

SUSPECTS_RETURNED = 10
STEERING = {
    "lm": ("lm", "lm_weight", "word_bonus", "lm_tune"),
    "prompt": ("prompt",),
    "hotwords": ("hotwords",),
}


@takes_options("evaluate")
def evaluate(
    model: PathLike | Model, data: Data, *, against: PathLike | Model | None = None, **keywords: Any
) -> Evaluation:
    """Score `model` by real decoding. With `out`, write report.html, predictions.jsonl and suspects.csv.

    `against` is a second model, which gets the same rows and options, but for steering that it cannot obey.
    """
    own, decoding = EvaluateOptions.from_keywords(keywords), DecodeOptions.from_keywords(keywords)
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
    steered, unsteered = [decode_options(keywords, this._predictor, "evaluate")], None
    if other:
        options, unsteered = _steered_alike(other, keywords, steered[0])
        steered.append(options)

    def faults(example: Example) -> Iterator[Problem]:
        found = (problem for each in models for problem in each._predictor.input_faults(example, decoding))
        return iter(dict.fromkeys(found))

    corpus = all_of(read(data, DataOptions.from_keywords(keywords), modality=modality, role="test"))
    decode_labels = this._predictor.learner.decode_labels if isinstance(this._predictor, Learns) else None
    audit = strict_audit(corpus, faults=faults, decode_labels=decode_labels, skip_bad=own.skip_bad)
    for each in models:
        _check_labels(each, audit.examples)
    if folder:
        _claim(folder, audit.examples)
    warn_of_known_text(steered[0], audit.examples)

    assessments = [
        assess(each._predictor, audit.examples, options)
        for each, options in zip(models, steered, strict=True)
    ]
    analysis = analyse(corpus.name, assessments[0], assessments[1] if other else None)
    if folder:
        names = distinct_names([each._name for each in models])
        settings = decoding.given() | _steering_settings(keywords, steered[0])
        report = Report(
            names[0], names[1] if other else None, [analysis], settings, unsteered=unsteered or ()
        )
        write_report(folder, report)
    return Evaluation(
        scores=analysis.this.scores,
        against=analysis.other.scores if analysis.other else None,
        difference=analysis.difference,
        suspects=tuple(_suspect(analysis, row) for row in highest(analysis.suspicions, SUSPECTS_RETURNED)),
        skipped=audit.skipped,
        report=str(folder / PAGE) if folder else None,
        window=assessments[0].window,
        against_unsteered=unsteered or None,
    )


def _steered_alike(
    other: Model, keywords: Mapping[str, Any], first: DecodeOptions
) -> tuple[DecodeOptions, tuple[str, ...]]:
    """As much of the first model's steering as the other can obey, and the names of the rest."""
    keywords = {**keywords, "hotwords": first.hotwords or None}  # an iterator cannot be read again
    given = [name for name, own in STEERING.items() if any(keywords.get(each) is not None for each in own)]
    *fewer, every = (names for size in range(len(given) + 1) for names in combinations(given, size))

    def without(names: tuple[str, ...]) -> tuple[DecodeOptions, tuple[str, ...]]:
        dropped = {each for name in names for each in STEERING[name]}
        kept = {name: value for name, value in keywords.items() if name not in dropped}
        options = decode_options(kept, other._predictor, "evaluate")
        if lacking := tuple(name for name in names if name in first.steering):
            warn(caveats.of_steering(other._name, lacking))
        return options, lacking

    for names in fewer:
        with suppress(ModelError, OptionError):
            return without(names)
    return without(every)


def _steering_settings(keywords: Mapping[str, Any], options: DecodeOptions) -> dict[str, object]:
    """For the report. A Python object is not shown, since it may be all of the user's text."""
    given = {name: keywords.get(name) for name in SteeringOptions.declared}
    shown = {
        name: value if isinstance(value, str | os.PathLike | float | int | None) else True
        for name, value in given.items()
    }
    return {
        **shown,
        "hotwords": count(len(options.hotwords), "entry", "entries") if options.hotwords else None,
    }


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
    claim(folder)


def _suspect(analysis: Analysis, row: int) -> Suspect:
    example = analysis.this.examples[row]
    label = None if analysis.is_speech else example.label
    hypothesis, suspicion = analysis.this.hypotheses[row], float(analysis.suspicions[row])
    return Suspect(example.file, example.line, example.text, hypothesis, suspicion, label)
