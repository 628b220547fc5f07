"""ARPA files, as kenlm, SRILM, IRSTLM and the CMU toolkit write them."""

import math
import re
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from eartune.data.textfile import TextFile, open_bytes
from eartune.decoding.ngrams.model import MARKS, NgramModel
from eartune.decoding.ngrams.tree import Listed, tree_of
from eartune.errors import DataError
from eartune.options import PathLike
from eartune.paths import expanded
from eartune.progress import task

NEVER = -100.0  # log10 p of a missing <unk>, as in kenlm; and the least of any n-gram
_UNLISTED_MARKS = dict(zip(MARKS, (NEVER, NEVER, 0.0), strict=True))  # with no </s>, ending is free
_ROUNDING = 1e-3  # IRSTLM writes probabilities a little over 1
_LINES_A_STEP = 10_000
_HEAD_BYTES = 1 << 16
_GIVE_THE_SOURCE = "which cannot be read. Give the ARPA file or the sentences that it was built from."
_REFUSED = {  # by how the file begins
    (b"mmap lm ",): f"is in kenlm's binary format, {_GIVE_THE_SOURCE}",
    (b"Trie Language Model",): f"is in Sphinx's binary format, {_GIVE_THE_SOURCE}",
    (b"\xfd7zXZ\0", b"BZh91AY&SY", b"\x28\xb5\x2f\xfd"): "is packed, and not with gzip. Unpack it first.",
}
_DATA = re.compile(
    rb"(?:^|[\r\n\xbf\xfe\xff])[ \t]*\\data\\[ \t]*[\r\n]"
)  # after a line end or a byte-order mark
_COUNT = re.compile(r"ngram\s+(\d{1,3})\s*=\s*(\d{1,12})")
_FIELD = re.compile(r"[^ \t]+")  # other kinds of space can be part of a word


def is_arpa(path: PathLike) -> bool:
    """By its content. Binary models are refused here, since no other reader can use them either."""
    if not (path := expanded(path)).is_file():
        return False
    with open_bytes(path) as file:
        head = file.read(_HEAD_BYTES)
    for beginnings, complaint in _REFUSED.items():
        if head.startswith(beginnings):
            raise DataError(f"{path} {complaint}")
    return bool(_DATA.search(head.replace(b"\0", b"")))


def read_arpa(path: PathLike, respell: Callable[[str], str] = str) -> NgramModel:
    """`respell` gives each word as the speech model writes it. Words that it spells alike become one."""
    if not is_arpa(path) and expanded(path).is_file():
        raise DataError(f"{path} is not an ARPA file: no line near its start says \\data\\.")
    reader = _Reader(expanded(path))
    orders = reader.read()
    vocabulary = {mark: number for number, mark in enumerate(MARKS)}
    spelling = [
        vocabulary.setdefault(word.lower() if word.lower() in MARKS else respell(word), len(vocabulary))
        for word in reader.numbers
    ]
    return NgramModel(list(vocabulary), tree_of(orders, np.array(spelling, np.int32)), len(orders))


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path, self.number, self.line = path, 0, ""
        self.numbers = {mark: number for number, mark in enumerate(MARKS)}
        self._lines = self._filled_lines()

    def read(self) -> list[Listed]:
        counts, orders = self._header(), []
        with task("Reading n-grams", sum(counts)) as advance:
            for order, count in enumerate(counts, 1):
                self._expect(f"\\{order}-grams:")
                orders.append(self._section(order, count, advance))
        self._expect("\\end\\")
        return orders

    def _filled_lines(self) -> Iterator[str]:
        for number, line in TextFile(self.path).lines():
            if line := line.strip(" \t"):
                self.number, self.line = number, line
                yield line
        self.line = ""

    def _header(self) -> list[int]:
        for line in self._lines:
            if line == "iARPA":
                raise self._fault("This is IRSTLM's own format.", "Convert it with `compile-lm --text=yes`.")
            if line == "\\data\\":
                break
        counts: list[int] = []
        while (found := _COUNT.fullmatch(next(self._lines, ""))) and int(found[1]) == len(counts) + 1:
            counts.append(int(found[2]))
        if not counts:
            self._expect("ngram 1=COUNT")
        if not counts or not counts[0]:
            raise self._fault("The header promises no words.")
        return counts

    def _section(self, order: int, count: int, advance: Callable[[float], None]) -> Listed:
        words, scores, backoffs = array("i"), array("f"), array("f")
        numbers, header = self.numbers, self.number
        for line in self._lines:
            if line[0] == "\\":
                break
            fields = line.split() if line.isascii() else _FIELD.findall(line)
            try:
                score = float(fields[0])
                backoff = float(fields[-1]) if len(fields) == order + 2 else 0.0
            except (ValueError, IndexError):
                score = backoff = math.nan
            if not (order < len(fields) <= order + 2 and score < _ROUNDING and backoff < -NEVER):
                raise self._fault(
                    f"A {order}-gram is a log probability of 0 or less, {order} word{'s' * (order > 1)} and "
                    f"perhaps a back-off weight, but the line is {line[:80]!r}."
                )
            if order == 1:
                numbers.setdefault(fields[1], len(numbers))
            try:
                words.extend([numbers[word] for word in fields[1 : order + 1]])
            except KeyError as error:
                raise self._fault(f"The word {error} is not among the 1-grams.") from None
            scores.append(score)
            backoffs.append(backoff)
            if len(scores) % _LINES_A_STEP == 0:
                advance(_LINES_A_STEP)
        advance(len(scores) % _LINES_A_STEP)
        if self.line and len(scores) != count:
            self.number = header
            raise self._fault(f"The header promises {count:,} {order}-grams, and there are {len(scores):,}.")
        if order == 1:  # a mark that was listed keeps its first entry
            words.extend(range(len(MARKS)))
            scores.extend(_UNLISTED_MARKS.values())
            backoffs.extend([0.0] * len(MARKS))
        return Listed(
            np.frombuffer(words, np.int32).reshape(-1, order),
            np.frombuffer(scores, np.float32).clip(NEVER, 0) * np.float32(math.log(10)),
            np.frombuffer(backoffs, np.float32).clip(NEVER) * np.float32(math.log(10)),
        )

    def _expect(self, line: str) -> None:
        if not self.line:
            raise self._fault(f"The file ends before the line {line}, so it is cut off.")
        if self.line != line:
            raise self._fault(f"The line should be {line}, and is {self.line[:80]!r}.")

    def _fault(self, what: str, fix: str = "Download or build the ARPA file again.") -> DataError:
        return DataError(f"{self.path}:{self.number}  {what} {fix}")
