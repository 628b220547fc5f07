"""One model for many callers at once, whose inputs share batches.

Each caller takes the ordinary prediction path on a thread of its own, with a `Caller` as its predictor. A prediction
does not depend on its batch, so the caller gets what it would have got alone.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from eartune.data.example import Example, Problem
from eartune.families.predictor import Input, Predictor
from eartune.families.reader import Reader
from eartune.inference.batches import Batcher, length_of
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction

# As shares of a full batch. A turn cannot be interrupted, so its size is how long a newcomer may have to wait.
TURN = 1 / 4  # 120 s of audio on a CPU
SHORT = 1 / 32  # 15 s: inputs up to this length count as alike

# A decoder's step costs much the same for one row as for eight, and clients that were answered together would drift
# into groups that take turns. So a turn waits briefly for them to come back, and longer for those that have come and
# whose audio is being decoded. Each wait is a share of the time that the last turn took, and at most some seconds.
RETURNING = (0.15, 0.1)
PREPARING = (0.5, 0.3)
_SIGNALS_EVERY: Seconds = 0.5  # a thread that waits without end would not run its signal handlers


class Withdrawn(Exception):
    """The caller has left."""


class Closed(Exception):
    """The model is no longer shared."""


@dataclass(eq=False)
class _Call:
    caller: "Caller"
    inputs: Sequence[Input]
    options: DecodeOptions
    due: float = 0.0
    answer: Future[list[Prediction]] = field(default_factory=Future)

    def __post_init__(self) -> None:
        lengths = list(map(length_of, self.inputs))
        self.longest, self.length = max(lengths), sum(lengths)


class SharedModel:
    """Calls are served by self-clocked fair queueing: short ones go first, and a long one cannot starve."""

    def __init__(self, predictor: Predictor, options: DecodeOptions) -> None:
        self.predictor = predictor
        self._batcher = Batcher(predictor, options)
        self._calls: list[_Call] = []  # not yet answered
        self._preparing: dict[Caller, float] = {}  # callers that have made no call yet, and when they came
        self._clock = 0.0  # in lengths of input
        self._is_closed = False
        self._change = threading.Condition()

    def run(self, on_batch: Callable[[int], None] = lambda rows: None) -> None:
        """Do the callers' predicting on this thread, until `close`."""
        took, expected = 0.0, 0
        while not self._is_closed:
            if self._gather(expected, took):
                began = time.monotonic()
                expected = self._take_turn(on_batch)
                took = time.monotonic() - began

    def caller(self) -> "Caller":
        """To be withdrawn when it is done."""
        caller = Caller(self)
        with self._change:
            self._preparing[caller] = time.monotonic()
            self._change.notify()
        return caller

    def close(self) -> None:
        with self._change:
            self._is_closed = True
            self._drop_unwanted()

    def withdraw(self, caller: "Caller") -> None:
        with self._change:
            caller.has_left = True
            self._preparing.pop(caller, None)
            self._drop_unwanted()

    def submit(self, call: _Call) -> list[Prediction]:
        with self._change:
            call.due = self._clock + call.length
            self._calls.append(call)
            self._preparing.pop(call.caller, None)
            self._drop_unwanted()
        return call.answer.result()

    def _drop_unwanted(self) -> None:
        for call in [call for call in self._calls if call.caller.has_left or self._is_closed]:
            self._calls.remove(call)
            call.answer.set_exception(Withdrawn() if call.caller.has_left else Closed())
        self._change.notify()

    def _gather(self, expected: int, took: Seconds) -> bool:
        def wait(until: Callable[[], bool], share: float, most: Seconds) -> None:
            self._change.wait_for(lambda: until() or self._fills_a_turn(), min(share * took, most))

        with self._change:
            wait(lambda: len(self._calls) + len(self._preparing) >= expected, *RETURNING)
            if not self._change.wait_for(lambda: self._calls or self._is_closed, _SIGNALS_EVERY):
                return False
            since = time.monotonic() - PREPARING[1]  # one that came earlier has a long file to get through
            newcomers = {caller for caller, came in self._preparing.items() if came > since}
            wait(lambda: newcomers.isdisjoint(self._preparing), *PREPARING)
            return True

    def _fills_a_turn(self) -> bool:
        return sum(call.length for call in self._calls) >= self._turn_length

    @property
    def _turn_length(self) -> float:
        return TURN * self._batcher.budget * self._batcher.scale

    def _take_turn(self, on_batch: Callable[[int], None]) -> int:
        """Gives the number of callers that were there as it ended."""
        if not (turn := self._next_turn()):
            return 0
        outcomes = self._predict(turn, on_batch)
        with self._change:
            present = len(self._calls)
            for call, outcome in zip(turn, outcomes, strict=True):
                if call in self._calls:
                    self._calls.remove(call)
                    if isinstance(outcome, Exception):
                        call.answer.set_exception(outcome)
                    else:
                        call.answer.set_result(outcome)
        return present

    def _next_turn(self) -> list[_Call]:
        with self._change:
            waiting = sorted(self._calls, key=lambda call: call.due)
            if not waiting:
                return []
            first = waiting[0]
            self._clock = max(self._clock, first.due)
        longest = max(2 * first.longest, SHORT * self._batcher.budget)
        turn, length = [first], first.length
        for call in waiting[1:]:
            fits = call.longest <= longest and length + call.length <= self._turn_length
            if fits and call.options == first.options:
                turn.append(call)
                length += call.length
        return turn

    def _predict(
        self, turn: list[_Call], on_batch: Callable[[int], None]
    ) -> list[list[Prediction] | Exception]:
        self._batcher.options = turn[0].options  # one batcher, which remembers what has fitted in memory
        inputs = [given for call in turn for given in call.inputs]
        try:
            predictions = iter(self._batcher.predict(inputs, lambda batch: on_batch(len(batch))))
            return [list(islice(predictions, len(call.inputs))) for call in turn]
        except Exception as error:
            if len(turn) == 1:
                return [error]
        # Whoever caused the failure has it alone.
        return [self._predict([call], on_batch)[0] for call in turn]


class Caller:
    """A `Predictor` for one thread, which waits for its turn at the shared model."""

    def __init__(self, shared: SharedModel) -> None:
        self.shared, self.has_left = shared, False
        self.traits, self.on_gpu = shared.predictor.traits, shared.predictor.on_gpu

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        return self.shared.submit(_Call(self, inputs, options))

    def check(self, options: DecodeOptions) -> None:
        self.shared.predictor.check(options)

    def reader_for(self, options: DecodeOptions) -> Reader[Any]:
        return self.shared.predictor.reader_for(options)

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.shared.predictor.input_faults(example, options)

    def choose_window(self, lengths: Sequence[Seconds | None], options: DecodeOptions) -> str | None:
        return options.window  # chosen once for all callers, or they could not share a batch
