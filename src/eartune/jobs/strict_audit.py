"""The audit as other jobs run it: errors stop the job unless they are skipped, and warnings are summed up."""

from eartune.data.audit import Audit, DecodeLabels, Faults, audit, overlap
from eartune.data.audit.listing import counted, grouped, listing, place
from eartune.data.corpus import Corpus
from eartune.data.example import Problem
from eartune.errors import BadRowsError, DataError
from eartune.progress import note, warn

__all__ = ["Audit", "accept", "strict_audit", "warn_of_overlap"]


def strict_audit(
    corpus: Corpus,
    *,
    faults: Faults | None = None,
    decode_labels: DecodeLabels | None = None,
    skip_bad: bool = False,
) -> Audit:
    """The audit of a corpus that has at least one usable row. `faults` and `decode_labels` are a model's."""
    result = audit(corpus, faults=faults, decode_labels=decode_labels)
    accept(result, corpus, skip_bad=skip_bad, decodes_labels=decode_labels is not None)
    return result


def accept(
    result: Audit, corpus: Corpus, *, skip_bad: bool, decodes_labels: bool, is_transcribed: bool = True
) -> None:
    """Raise the audit's errors, or warn of what is skipped and doubtful."""
    if not result.rows:
        raise DataError(f"{corpus.name} has no rows.")
    share = f"{result.skipped:,} of {counted(result.rows, 'row')} in {corpus.name}"
    if not result.examples:
        raise BadRowsError(f"{share} cannot be used, which leaves none.\n\n{listing(result.errors)}")
    if result.skipped and not skip_bad:
        advice = "Mend these rows, or leave them out with --skip-bad."
        raise BadRowsError(f"{share} cannot be used.\n\n{listing(result.errors)}\n\n{advice}")
    if result.skipped:
        warn(f"Skipping {share}.\n\n{listing(result.errors)}\n")
    if decodes_labels and any(row.label_ids is not None and not row.text for row in corpus.examples):
        note(f"{corpus.name} has labels without text, so its references are decoded from the labels.")
    _sum_up(
        [each for each in result.warnings if is_transcribed or each.kind != "empty_transcript"], corpus.name
    )


def warn_of_overlap(training: Audit, other: Audit, name: str) -> None:
    """Warn of the audio, texts and speakers that `other`, which the user knows as `name`, shares."""
    _sum_up(overlap(training, other), name)


def _sum_up(warnings: list[Problem], name: str) -> None:
    for group in grouped(warnings):
        first, more = group.problems[0], len(group.problems) - 1
        others = f" There {'is' if more == 1 else 'are'} {more:,} more like it in {name}." if more else ""
        warn(f"{place(first)}  {first.message}{others} {first.fix}".rstrip())
