"""Praat's TextGrid, in its long and its short form.

To Praat the two are one: a sequence of numbers and quoted strings, among which all else is comment. Read so, a
file's own counts show where it is cut off, which praatio passes over.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from eartune.data.timed.cue import Cue
from eartune.data.timed.tiers import Tier
from eartune.errors import DataError

_TOKEN = re.compile(
    r'"(?P<text>[^"]*(?:""[^"]*)*)"|(?<![^\s=])(?P<number>[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?)(?!\S)|!.*'
)


def is_textgrid(text: str) -> bool:
    return text.lstrip().startswith('File type = "ooTextFile')


def read_tiers(path: Path, text: str) -> list[Tier]:
    """The interval tiers. A point has no length, and so holds no speech."""
    values = _Values(path, text)
    if not is_textgrid(text) or not values.text() or values.text() != "TextGrid":
        raise DataError(f'{path} is not a TextGrid. In Praat, save it with "Save as text file".')
    values.number(), values.number()
    tiers = []
    for _ in range(int(values.number()) if "<absent>" not in text[:200] else 0):
        kind, name, _, _, size = (
            values.text(),
            values.text(),
            values.number(),
            values.number(),
            values.number(),
        )
        cues = []
        for _ in range(int(size)):
            start, line = values.number(), values.line
            if kind == "IntervalTier":
                cues.append(Cue(start, values.number(), values.text(), line))
            else:
                values.text()
        tiers.append(Tier(name.strip(), cues))
    values.require_end()
    return tiers


class _Values:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.line = path, 1
        self._tokens = self._read(text)

    def text(self) -> str:
        return self._next("text").replace('""', '"')

    def number(self) -> float:
        try:
            if abs(number := float(self._next("number"))) < 1e12:
                return number
        except ValueError:
            pass
        raise self._damaged("a number cannot be read")

    def require_end(self) -> None:
        if next(self._tokens, None):
            raise self._damaged("it goes on after the intervals that it counts")

    def _read(self, text: str) -> Iterator[re.Match[str]]:
        counted = 0
        for token in _TOKEN.finditer(text):
            if token.lastgroup:
                self.line += text.count("\n", counted, token.start())
                counted = token.start()
                yield token

    def _next(self, kind: str) -> str:
        token = next(self._tokens, None)
        if token is None or token.lastgroup != kind:
            raise self._damaged(f"a {kind} should stand here" if token else "it ends early")
        return token[kind]

    def _damaged(self, sign: str) -> DataError:
        return DataError(f"{self.path}:{self.line}  The TextGrid is damaged: {sign}. Save it again in Praat.")
