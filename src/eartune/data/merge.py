"""Several corpora as one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from eartune.data.corpus import Corpus
from eartune.data.stream import Interleaved
from eartune.data.tables.row_reader import with_one_label_type
from eartune.errors import DataError

_NAMED = 3  # sources that the name of the whole lists


def combine(corpora: Iterable[Corpus]) -> Corpus:
    """The rows of all, in order. The whole has the splits that every source has."""
    parts = list(corpora)
    if not parts:
        raise DataError("No data was given. Name a manifest, a corpus folder or a hub data set.")
    if len(parts) == 1:
        return parts[0]
    kinds = {part.examples[0].audio is None: part.name for part in parts if part.examples}
    if len(kinds) > 1:
        raise DataError(f"{kinds[False]} holds recordings and {kinds[True]} only text. Use them apart.")
    whole = merged(parts)
    return replace(whole, stream=Interleaved(whole, parts)) if any(part.stream for part in parts) else whole


def merged(parts: Sequence[Corpus]) -> Corpus:
    names = [part.name for part in parts]
    roles = dict.fromkeys(role for part in parts for role in part.columns)
    return Corpus(
        name=", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""),
        examples=with_one_label_type([example for part in parts for example in part.examples]),
        problems=[problem for part in parts for problem in part.problems],
        layout=_listed(part.layout for part in parts),
        columns={role: _listed(part.columns.get(role) for part in parts) for role in roles},
        split=_listed(part.split for part in parts) or None,
        splits=tuple(role for role in parts[0].splits if all(role in part.splits for part in parts)),
    )


def _listed(words: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, words)))
