"""Sources of unknown length, read a bounded buffer at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path

from eartune.audio.clip import ArrayClip, BytesClip
from eartune.data.channels import on_chosen_channels
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.data.request import Request
from eartune.data.stream.spool import Spool, digest
from eartune.data.tables import splits
from eartune.data.tables.row_reader import RowReader
from eartune.data.tables.table import Table
from eartune.errors import DataError

BUFFER_ROWS = 2048
BUFFER_BYTES = 256 << 20  # of held audio: over an hour of 16 kHz samples
LAYOUT = "stream"


def held_bytes(example: Example) -> int:
    if isinstance(example.audio, ArrayClip):
        return sum(
            array.nbytes for array in (example.audio.samples, example.audio.frames) if array is not None
        )
    return len(example.audio.data) if isinstance(example.audio, BytesClip) else 0


def read_stream(begin: Callable[[], Table], request: Request, once: bool) -> Corpus:
    """`begin()` starts a pass over the rows; `once` says that it cannot start a second."""
    buffers = _Buffers(begin(), request)
    first = next(buffers, None)
    if first is None:
        raise DataError(f"{buffers.reader.table.name} has no rows of the split {buffers.split!r}.")
    if not buffers.has_more():
        return first
    if once:
        return replace(first, stream=_OneShot(first, buffers))
    return replace(first, stream=_Repeatable(first, buffers, lambda: _Buffers(begin(), request)))


class _Buffers(Iterator[Corpus]):
    def __init__(self, table: Table, request: Request) -> None:
        self.reader = RowReader(table, request)
        # The splits of a stream cannot be listed beforehand, so there is none to fall back on.
        self.split = (request.options.split or request.role) if "split" in self.reader.columns else None
        self._outcomes = self._wanted()

    def _wanted(self) -> Iterator[Example | Problem]:
        for line, row in self.reader.table.rows:
            name = self.reader.split_of(row)
            if not name or self.split in (name, splits.role_of(name)):
                yield self.reader.convert(line, row)

    def has_more(self) -> bool:
        ahead = list(islice(self._outcomes, 1))
        self._outcomes = chain(iter(ahead), self._outcomes)
        return bool(ahead or self.reader.table.problems)

    def __next__(self) -> Corpus:
        outcomes, size = [], 0
        for outcome in self._outcomes:
            outcomes.append(outcome)
            size += held_bytes(outcome) if isinstance(outcome, Example) else 0
            if len(outcomes) >= BUFFER_ROWS or size >= BUFFER_BYTES:
                break
        if not outcomes and not self.reader.table.problems:
            raise StopIteration
        # Before the chunk is copied, for a spool keeps only what is heard of an array.
        chunk = on_chosen_channels(self.reader.gathered(outcomes, LAYOUT), self.reader.request.options)
        return replace(chunk, split=self.split)


class _Repeatable:
    def __init__(self, first: Corpus, rest: Iterator[Corpus], again: Callable[[], Iterator[Corpus]]) -> None:
        self._first, self._again = first, again
        self._rest: Iterator[Corpus] | None = rest

    def chunks(self, spool: Path | None = None) -> Iterator[Corpus]:
        if self._rest is None:
            yield from self._again()
            return
        yield self._first
        rest, self._rest = self._rest, None
        yield from rest or islice(self._again(), 1, None)  # another pass may have taken it meanwhile


class _OneShot:
    def __init__(self, first: Corpus, rest: Iterator[Corpus]) -> None:
        self._first, self._rest = first, rest
        self._taken = 0  # chunks that the source has given
        self._spool: Path | None = None

    def chunks(self, spool: Path | None = None) -> Iterator[Corpus]:
        if self._taken > 1 and (spool is None or spool != self._spool):
            raise DataError(
                f"{self._first.name} can be read only once, and has been. Give a list, or the function "
                "that makes the generator."
            )
        if self._taken <= 1:
            self._taken, self._spool = 0, spool
        if spool is None:
            yield from iter(self._take, None)
            return
        copy = Spool(spool)
        for place in count():
            if not copy.has(place) and not self._extend(copy, place):
                return
            yield copy.read(place, like=self._first)

    def _take(self) -> Corpus | None:
        self._taken += 1
        return self._first if self._taken == 1 else next(self._rest, None)

    def _extend(self, copy: Spool, place: int) -> bool:
        """Copy the next new chunk to `place`. False at the end of the source."""
        while not copy.ended_at(place):
            position = self._taken
            chunk = self._take()
            if chunk is None:
                copy.end(place)
            # A script that is run again starts its generator again, and repeats what has been copied.
            elif not (position < place and copy.digest_at(position) == digest(chunk)):
                copy.write(place, chunk)
                return True
        return False


class Interleaved:
    """Several streams as one, a chunk of each in turn. `first` holds the first chunks of them all."""

    def __init__(self, first: Corpus, parts: Sequence[Corpus]) -> None:
        self._first, self._streams = first, [part.stream for part in parts if part.stream]

    def chunks(self, spool: Path | None = None) -> Iterator[Corpus]:
        turns = deque(s.chunks(spool and spool / f"source-{n}") for n, s in enumerate(self._streams, 1))
        for chunks in turns:
            next(chunks, None)
        yield self._first
        while turns:
            if chunk := next(chunks := turns.popleft(), None):
                turns.append(chunks)
                yield chunk
