"""Sort texts into a trained classifier's classes."""

from collections.abc import Iterable
from typing import Any, Unpack

from eartune.data.audit.listing import counted, listing
from eartune.data.example import Example
from eartune.data.read import all_of, read
from eartune.errors import BadRowsError, OptionError
from eartune.inference.load import load_model
from eartune.inference.model import Model
from eartune.options import DataKeywords, DataOptions, DecodeOptions, LoadOptions, PathLike, flag
from eartune.results.classify import Classification


def classify(
    model: PathLike | Model,
    texts: str | Iterable[str | tuple[str, str]] | None = None,
    *,
    data: Any = None,
    max_length: int | None = None,
    batch_size: int | None = None,
    tokenizer: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    trust_remote_code: bool = False,
    **reading: Unpack[DataKeywords],
) -> list[Classification]:
    """A result for each of `texts`, then for each row of `data`, in order. The rows need no label."""
    if texts is None and data is None:
        raise OptionError("There is nothing to classify. Give one or more texts, or a table with --data.")
    decoding = DecodeOptions(max_length=max_length, batch_size=batch_size)
    loading = LoadOptions(
        device=device, precision=precision, tokenizer=tokenizer, trust_remote_code=trust_remote_code
    )
    options = DataOptions.from_keywords(reading)
    if data is None and (named := [name for name, value in vars(options).items() if value is not None]):
        raise OptionError(f"{flag(named[0])} says how to read the table of --data, and there is none.")
    examples = [] if data is None else _every_row(data, options)
    loaded = load_model(model, loading)
    results = []
    if texts is not None:
        given = [texts] if isinstance(texts, str) else texts
        results += loaded.classify(given, max_length=max_length, batch_size=batch_size)
    return results + loaded._classify(examples, decoding)


def _every_row(data: Any, options: DataOptions) -> list[Example]:
    """Results are matched to rows by their order, so no row may be left out."""
    corpus = all_of(read(data, options, modality="text", role="test", need_target=False))
    if errors := [problem for problem in corpus.problems if problem.severity == "error"]:
        raise BadRowsError(
            f"{counted(len(errors), 'row')} of {corpus.name} cannot be read.\n\n{listing(errors)}"
        )
    return corpus.examples
