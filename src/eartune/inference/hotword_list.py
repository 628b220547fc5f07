"""A checked list of hotwords, from a file or from Python."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Real

from eartune.errors import DataError
from eartune.inference.hotword_files import entries_in
from eartune.options import Hotword

MOST_HOTWORDS = 20_000
MOST_CHARACTERS = 100
HEAVIEST = 5.0


def read_hotwords(given: object) -> tuple[Hotword, ...]:
    """From a file, a list of texts or of (text, weight), or a mapping to weights. An entry's first mention counts."""
    if isinstance(given, str | os.PathLike):
        name, entries = os.fspath(given), entries_in(os.fspath(given))
    elif hasattr(given, "columns"):  # which would give the names of its columns
        raise DataError("The hotwords are a whole table. Give the column that holds them.")
    elif isinstance(given, Iterable) and not isinstance(given, bytes):
        name, entries = "hotwords", enumerate(given.items() if isinstance(given, Mapping) else given, 1)
    else:
        raise DataError(f"The hotwords are a {type(given).__name__}. Give a file, or a list of texts.")
    listed = list(islice(entries, MOST_HOTWORDS + 1))
    if len(listed) > MOST_HOTWORDS:
        raise DataError(
            f"{name} has over {MOST_HOTWORDS:,} entries. List only the words that the model gets wrong."
        )
    found: dict[str, Hotword] = {}
    for line, entry in listed:
        if hotword := _checked(entry, f"{name}:{line}"):
            found.setdefault(hotword.text.casefold(), hotword)
    if not found and isinstance(given, str | os.PathLike):
        raise DataError(f"{name} lists no hotwords. Write one word or phrase on each line.")
    return tuple(found.values())


def _checked(entry: object, where: str) -> Hotword | None:
    match entry:
        case str() as text:
            weight = 1.0
        case (str() as text, Real() as number):
            weight = float(number)
        case _:
            raise DataError(f"{where}  {entry!r:.60} is neither a text nor a text with its weight.")
    text = text.encode(errors="ignore").decode()  # JSON can hold half of a character
    text = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())
    if len(text) > MOST_CHARACTERS:
        raise DataError(
            f"{where}  The entry has over {MOST_CHARACTERS} characters. List words and short phrases; "
            "sentences are for --lm or --prompt."
        )
    if not 0 < weight <= HEAVIEST:
        raise DataError(
            f"{where}  The weight of {text!r} is {weight:g}, and must be above 0 and at most {HEAVIEST:g}. "
            'The usual weight is 1. If the number is part of the entry, put the entry in "quotes".'
        )
    return Hotword(text, weight) if text else None
