"""`check`: read data as `train` would, and report every problem instead of stopping at one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from eartune.data.audit import Audit, DecodeLabels, Faults, audit, overlap
from eartune.data.audit.lookalikes import nothing_to_learn
from eartune.data.audit.repeats import single_class
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.data.markers import as_taught, marker_count
from eartune.data.read import read
from eartune.data.request import Modality
from eartune.data.tables.splits import role_of
from eartune.errors import DataError, OptionError
from eartune.jobs.check.profile import profile_of, rows_of
from eartune.options import Data, DataOptions, LoadOptions, PathLike, TrainSettings, flag, takes_options
from eartune.progress import note, warn
from eartune.results.check import CheckResult, Compared

if TYPE_CHECKING:
    from eartune.inference.model import Model


@dataclass(frozen=True)
class _ModelChecks:
    """What a model asks of its data. No model asks nothing."""

    name: str | None = None
    modality: Modality | None = None
    to_learn: Faults | None = None
    to_predict: Faults | None = None
    decode_labels: DecodeLabels | None = None


@takes_options("check")
def check(
    data: Data, *, model: "PathLike | Model | None" = None, eval: Data | None = None, **keywords: Any
) -> CheckResult:
    """Decode every row of `data` and list what is wrong. Bad rows are in the result, and raise nothing.

    With `model`, also what that model cannot learn from; its weights are not loaded. With `eval`, or for a
    corpus with splits of its own, also the evaluation rows and what they share with the training rows.
    """
    options, settings = DataOptions.from_keywords(keywords), TrainSettings.from_keywords(keywords)
    loading = LoadOptions.from_keywords(keywords, weights=False)
    if model is None:
        for name in ("decoder", "length_adapter", "tokenizer"):
            if getattr(loading, name):
                raise OptionError(f"{flag(name)} describes a model. Name that model with --model.")
    checks = _ModelChecks() if model is None else _checks_of(model, loading, settings)

    corpus = read(data, options, modality=checks.modality)
    training = _audit(corpus, _as_taught(checks.to_learn, options), checks)
    rows, compared = training.examples, []
    problems = [*training.problems, *single_class(rows), *nothing_to_learn(rows)]
    problems += marker_count(rows, options.keep_markers)
    modality = checks.modality or _modality_of(corpus)
    for other, stops_training in _evaluation_data(data, eval, corpus, options, modality):
        evaluation = _audit(other, _once_trained(checks.to_predict, training), checks)
        problems += evaluation.problems if stops_training else map(_as_warning, evaluation.problems)
        problems += overlap(training, evaluation)
        compared.append(Compared(other.name, evaluation.rows, len(evaluation.examples), evaluation.seconds))
    return CheckResult(
        data=corpus.name,
        layout=corpus.layout,
        columns=dict(corpus.columns),
        split=corpus.split,
        model=checks.name,
        complete=corpus.stream is None,
        rows=training.rows,
        usable=len(training.examples),
        seconds=training.seconds,
        compared=compared,
        problems=problems,
        _profile=profile_of(training),
        _rows=partial(rows_of, training),
    )


def _checks_of(model: "PathLike | Model", loading: LoadOptions, settings: TrainSettings) -> _ModelChecks:
    # These import torch, which a check without a model does without.
    from eartune.families.learner import Learns
    from eartune.inference.load import load_model

    loaded = load_model(model, loading)
    predictor = loaded._predictor
    settings.require_applicable(predictor.traits, "check")
    decoding = replace(settings.decoding(), language=None)

    def to_predict(example: Example) -> Iterator[Problem]:
        return predictor.input_faults(example, decoding)

    if not isinstance(predictor, Learns):
        note(f"{loaded._name} is an export, so rows are checked for prediction and not for training.")
        return _ModelChecks(loaded._name, predictor.traits.modality, to_predict, to_predict)

    def to_learn(example: Example) -> Iterator[Problem]:
        return predictor.learner.faults(example, settings)

    # A bad option is one error, and not one for every row.
    for problem in to_learn(Example(language=settings.language, task=settings.task)):
        if problem.kind == "unknown_language":
            raise OptionError(f"{problem.message} {problem.fix}".strip())
    return _ModelChecks(
        loaded._name, predictor.traits.modality, to_learn, to_predict, predictor.learner.decode_labels
    )


def _as_taught(faults: Faults | None, options: DataOptions) -> Faults | None:
    return faults and (lambda row: faults(as_taught(row, options.keep_markers)))


def _once_trained(faults: Faults | None, training: Audit) -> Faults | None:
    """The model will know the languages that it is trained on, even those that it lacks now."""
    taught = {example.language for example in training.examples}
    return faults and (lambda row: faults(replace(row, language=None) if row.language in taught else row))


def _audit(corpus: Corpus, faults: Faults | None, checks: _ModelChecks) -> Audit:
    result = audit(corpus, faults=faults, decode_labels=checks.decode_labels)
    if not result.rows:
        raise DataError(f"{corpus.name} has no rows.")
    if corpus.stream is not None:
        note(
            f"{corpus.name} is a stream, so only its first {result.rows:,} rows were checked. "
            "Training checks the others as it reads them."
        )
    return result


def _as_warning(problem: Problem) -> Problem:
    return replace(problem, severity="warning")


def _modality_of(corpus: Corpus) -> Modality | None:
    if not corpus.examples:
        return None
    return "speech" if any(example.audio is not None for example in corpus.examples) else "text"


def _evaluation_data(
    data: Data, eval: Data | None, corpus: Corpus, options: DataOptions, modality: Modality | None
) -> Iterator[tuple[Corpus, bool]]:
    """Each set, and whether its errors would stop `train`, which leaves a corpus's own test split alone."""
    options = replace(options, split=None)  # --split chooses the training rows
    if eval is not None:
        yield read(eval, options, modality=modality, role="validation"), True
    elif role_of(corpus.split or "") not in ("validation", "test"):
        for role in ("validation", "test"):
            if role in corpus.splits:
                try:
                    other = read(data, options, modality=modality, role=role)
                except DataError as error:  # a challenge's test split often has no transcripts
                    warn(f"The {role} split of {corpus.name} was not checked. {error}")
                else:
                    yield other, role == "validation"
