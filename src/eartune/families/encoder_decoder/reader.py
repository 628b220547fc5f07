"""From a joined decoder's steps to text and words."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from statistics import fmean
from typing import Any

from eartune.data.example import Example
from eartune.decoding.beams import PREFERENCE
from eartune.decoding.hotwords import Alphabet, Bias, alphabet_of, spotter_of
from eartune.decoding.hypothesis import Hypothesis
from eartune.decoding.search import search
from eartune.decoding.spelling import Spelling
from eartune.families.engines import StepEngine
from eartune.families.predictor import Input, Traits
from eartune.families.reader import Reader
from eartune.options import SAMPLING_RATE, DecodeOptions
from eartune.prediction import Prediction, Word

MAX_SECONDS = 30.0  # longer audio is cut before it is transcribed, so it is not trained on either


@dataclass
class EncoderDecoderReader(Reader[StepEngine[Any]]):
    steered_by = ("hotwords",)

    traits: Traits
    start: int
    end: int
    text_of: Callable[[Sequence[int]], str]
    limit_of: Callable[[int], int]  # the most tokens that a clip of so many samples may give
    spelling: Callable[[], Spelling]  # slow to work out, and only hotwords need it
    is_text: Callable[[int], bool] = lambda token: True  # an untrained decoder emits ids that no text gives

    @cached_property
    def _pieces(self) -> list[bytes]:
        return self.spelling().pieces

    @cached_property
    def alphabet(self) -> Alphabet:
        try:
            return alphabet_of(piece.decode() for piece in self._pieces)
        except UnicodeDecodeError:
            return None

    def prefix(self, example: Example, options: DecodeOptions) -> list[int]:
        return [self.start]

    def written_in(self, example: Example, options: DecodeOptions, prefix: list[int]) -> str | None:
        return None

    def read(
        self, engine: StepEngine[Any], inputs: Sequence[Input], options: DecodeOptions
    ) -> list[Prediction]:
        limits = [self.limit_of(round(item.seconds * SAMPLING_RATE)) for item in inputs]
        stepper = engine.stepper(engine.encode(inputs))
        bias = None
        if options.hotwords:
            bias = Bias(spotter_of(options.hotwords, self.alphabet, PREFERENCE), self._pieces.__getitem__)
        return [
            Prediction(
                self.text_of(row.tokens),
                self._words(row),
                stopped=row.stopped,
                tokens=(self.start, *filter(self.is_text, row.tokens), self.end) if options.logits else (),
                logits=row.first_logits,
            )
            for row in search(stepper, [[self.start]] * len(inputs), self.end, limits, options, bias=bias)
        ]

    def _words(self, hypothesis: Hypothesis) -> tuple[Word, ...]:
        ids, overall = hypothesis.tokens, hypothesis.log_probabilities
        words = self.text_of(ids).split()
        # A later token can join two words, as "t" does in "don ' t", so the counts are read backwards.
        counts = [len(self.text_of(ids[:length]).split()) for length in range(len(ids), 0, -1)]
        scores: list[list[float]] = [[] for _ in words]
        for count, score in zip(accumulate(counts, min), reversed(overall), strict=True):
            if count:
                scores[count - 1].append(score)
        return tuple(
            Word(word, math.exp(fmean(own or overall))) for word, own in zip(words, scores, strict=True)
        )
