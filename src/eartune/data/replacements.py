"""The user's own equivalent spellings, as people save them or give them in Python."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from eartune.data.objects import is_a
from eartune.data.textfile import TextFile
from eartune.errors import DataError
from eartune.paths import expanded

MOST_REPLACEMENTS = 50_000
MOST_CHARACTERS = 200

_ARROW = re.compile(r"=>|->|→")
_SEPARATORS = "\t,;|="
_HEADER = re.compile(
    r"(?i)(from|old|source|wrong|find|search|original|variant|spelling|before|pattern|input|hypothesis|word|term)\t"
    r"(to|new|target|right|correct\w*|replace\w*( with)?|canonical|standard|normali[sz]ed|equivalent"
    r"|after|output|reference)"
)


def read_replacements(given: object) -> list[tuple[str, str]]:
    """From a file, a frame, a mapping or pairs. An empty second spelling drops the first."""
    entries: Iterable[tuple[int, object]]
    if isinstance(given, str | os.PathLike):
        name, entries = os.fspath(given), _in_file(expanded(given))
    elif is_a(given, "pandas", "DataFrame") or is_a(given, "polars", "DataFrame"):
        name, entries = "replace", enumerate(given.to_numpy().tolist(), 1)
    elif isinstance(given, Iterable):
        name, entries = "replace", enumerate(given.items() if isinstance(given, Mapping) else given, 1)
    else:
        raise DataError(f"`replace` is a {type(given).__name__}. Give a file, a dict or a list of pairs.")
    pairs = [_checked(entry, f"{name}:{line}") for line, entry in islice(entries, MOST_REPLACEMENTS + 1)]
    if len(pairs) > MOST_REPLACEMENTS:
        raise DataError(f"{name} has over {MOST_REPLACEMENTS:,} pairs. List only spellings that occur.")
    if not pairs and isinstance(given, str | os.PathLike):
        raise DataError(f"{name} lists no spellings. Write two on each line, such as: colour,color")
    return pairs


def _in_file(path: Path) -> Iterator[tuple[int, object]]:
    if not os.path.lexists(path):
        raise DataError(
            f"{path}: no such file. --replace takes a table of two columns; in Python, also a dict."
        )
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".parquet"):
        raise DataError(f"{path} is no text file. For --replace, save its two columns as CSV.")
    if path.suffix.lower() == ".json":
        try:
            content = json.loads(TextFile(path).read())
        except (ValueError, RecursionError) as error:
            raise DataError(f"{path} is not valid JSON: {error}.") from None
        if not isinstance(content, dict | list):
            raise DataError(f'{path} holds no spellings. Write them as {{"colour": "color"}}.')
        yield from enumerate(content.items() if isinstance(content, dict) else content, 1)
        return
    filled = (each for each in TextFile(path).lines(8 * MOST_CHARACTERS) if each[1].strip(_SEPARATORS + " "))
    lines = [each for each in islice(filled, 2 * MOST_REPLACEMENTS) if not each[1].startswith("# ")]
    if all(_ARROW.search(line) for _, line in lines):
        lines = [(number, _ARROW.sub("\t", line, 1)) for number, line in lines]
    # The one that parts most lines in two, since a spelling may hold any of the others.
    sample = [line for _, line in lines[:200]]
    separator = max(_SEPARATORS, key=lambda each: sum(len(_cells(line, each)) == 2 for line in sample))
    for place, (number, line) in enumerate(lines):
        cells = _cells(line, separator)
        if place or not _HEADER.fullmatch("\t".join(cells)):
            yield number, cells


def _cells(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return cells if any(cells[2:]) else cells[:2]


def _checked(entry: object, where: str) -> tuple[str, str]:
    match entry:
        case (str() as one, str() as other) if one.strip():
            if max(len(one), len(other)) > MOST_CHARACTERS:
                raise DataError(
                    f"{where}  A spelling has over {MOST_CHARACTERS} characters. List words and phrases."
                )
            return one.strip(), other.strip()
    raise DataError(
        f"{where}  {entry!r:.80} is not two spellings. Give a pair of texts, such as: colour,color. "
        'Put a spelling that holds a comma in "quotes".'
    )
