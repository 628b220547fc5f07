"""Sort texts into a trained classifier's classes."""

from collections.abc import Iterable
from typing import Any

from eartune.data.audit.listing import counted, listing
from eartune.data.example import Example
from eartune.data.read import all_of, read
from eartune.errors import BadRowsError, OptionError
from eartune.inference.load import load_model
from eartune.inference.model import Model
from eartune.options import Data, DataOptions, DecodeOptions, LoadOptions, PathLike, flag, takes_options
from eartune.options.commands import ClassifyOptions
from eartune.results.classify import Classification


@takes_options("classify")
def classify(
    model: PathLike | Model, texts: str | Iterable[str | tuple[str, str]] | None = None, **keywords: Any
) -> list[Classification]:
    """A result for each of `texts`, then for each row of `data`, in order. The rows need no label."""
    data, reading = ClassifyOptions.from_keywords(keywords).data, DataOptions.from_keywords(keywords)
    if texts is None and data is None:
        raise OptionError("There is nothing to classify. Give one or more texts, or a table with --data.")
    if data is None and (named := list(reading.given())):
        raise OptionError(f"{flag(named[0])} says how to read the table of --data, and there is none.")
    examples = [] if data is None else _every_row(data, reading)
    loaded = load_model(model, LoadOptions.from_keywords(keywords))
    decoding, results = DecodeOptions.from_keywords(keywords), []
    if texts is not None:
        results = loaded.classify([texts] if isinstance(texts, str) else texts, **decoding.given())
    return results + loaded._classify(examples, decoding)


def _every_row(data: Data, options: DataOptions) -> list[Example]:
    """Results are matched to rows by their order, so no row may be left out."""
    corpus = all_of(read(data, options, modality="text", role="test", need_target=False))
    if errors := [problem for problem in corpus.problems if problem.severity == "error"]:
        raise BadRowsError(
            f"{counted(len(errors), 'row')} of {corpus.name} cannot be read.\n\n{listing(errors)}"
        )
    return corpus.examples
