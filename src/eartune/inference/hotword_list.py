"""A list of hotwords as people type it, or give it in Python."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from eartune.data.textfile import TextFile
from eartune.errors import DataError
from eartune.options import Hotword
from eartune.paths import expanded

MOST_HOTWORDS = 20_000
MOST_CHARACTERS = 100
HEAVIEST = 5.0

# A colon or comma between digits is part of the text, as in 10:30 and 1,000.
_WEIGHED = re.compile(r"(.*?)(?:\s*[\t;]|\s+[:,]|(?<!\d)[:,：]|[:,](?=\s))\s*\"?([-+]?\d*[.,]?\d+)\"?")
_HEADER = re.compile(
    r"(?i)\"?(hot ?word|key ?word|term|phrase|word)s?\"?([\t;,:]\s*\"?(weight|boost|score)\"?)?"
)


def read_hotwords(given: object) -> tuple[Hotword, ...]:
    """From a file, a list of texts or of (text, weight), or a mapping to weights. An entry's first mention counts."""
    if isinstance(given, str | os.PathLike):
        name, entries = os.fspath(given), _in_file(os.fspath(given))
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


def _in_file(name: str) -> Iterator[tuple[int, object]]:
    if not os.path.lexists(path := expanded(name)):
        raise DataError(
            f"{name}: no such file. --hotwords takes a file with one word or phrase on each line; "
            "in Python, also a list."
        )
    is_table = path.suffix.lower() in (".csv", ".tsv")
    for number, line in TextFile(path).lines():
        line = line.strip().rstrip(",;\t ")
        header = number == 1 and _HEADER.fullmatch(line)
        if not line or line.startswith("# ") or (header and (is_table or header[2])):
            continue
        weighed = _WEIGHED.fullmatch(line)
        text = weighed[1].strip() if weighed else line
        if re.fullmatch(r'"([^"]|"")*"', text):
            text = text[1:-1].replace('""', '"')
        elif len(re.findall(r"(?<!\d)[,;、，]", text)) > 1 or "\t" in text:
            raise DataError(
                f"{name}:{number}  The line seems to hold several entries. Write each on a line of its own, "
                'or put the line in "quotes" if it is one.'
            )
        yield number, (text, float(weighed[2].replace(",", ".")) if weighed else 1.0)


def _checked(entry: object, where: str) -> Hotword | None:
    match entry:
        case str() as text:
            weight = 1.0
        case (str() as text, int() | float() as weight):
            pass
        case _:
            raise DataError(f"{where}  {entry!r:.60} is neither a text nor a text with its weight.")
    text = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())
    if len(text) > MOST_CHARACTERS:
        raise DataError(
            f"{where}  The entry has over {MOST_CHARACTERS} characters. List words and short phrases; "
            "sentences are for --lm or --prompt."
        )
    if not 0 < weight <= HEAVIEST:
        raise DataError(
            f"{where}  The weight of {text!r} is {weight:g}, and must be above 0 and at most {HEAVIEST:g}. "
            'It multiplies the usual preference. If the number is part of the entry, put the entry in "quotes".'
        )
    return Hotword(text, float(weight)) if text else None
