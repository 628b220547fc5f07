"""Verifying an export: both models go through the one prediction path, and are compared."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from eartune.data.example import Example
from eartune.errors import DataError
from eartune.families.predictor import Input, Predictor, Traits
from eartune.inference.assess import assessment_of, compare
from eartune.inference.predict import predict, with_window
from eartune.jobs.export.logits import Probe, logit_gap, predicted_logits
from eartune.jobs.export.long_recording import (
    LongRecording,
    count_words,
    long_recording,
    stops_early,
)
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction
from eartune.progress import warn
from eartune.report.wording import count
from eartune.results.export import ERROR_NAMES, DifferentRow, LongTrial, StockTrial, Verification
from eartune.results.scores import SpeechScores

# Two runtimes add in different orders, so two tokens that are all but tied can change places.
TIE_SHARE = 0.01  # of the rows, rounded up
FEWEST_ROWS_FOR_A_TIE = 10
NEAR_TIE = 0.02  # between two classes' probabilities, where there is no label to say which is right

PROBED_ROWS = 6  # whose logits are compared
FLOAT_TOLERANCE, INT8_TOLERANCE = 0.002, 0.5  # of the logits' spread; unrelated logits differ by 1.4

FOREIGN_ERROR = 0.5  # above it the source is guessing, and any rounding changes its guesses
STOCK_ROWS = 40  # most libraries pad each to 30 s

Row = TypeVar("Row")


class Run(NamedTuple):
    predictions: list[Prediction]
    seconds: float


@dataclass
class Verifier:
    source: Predictor
    examples: Sequence[Example]
    name: str
    options: DecodeOptions
    traits: Traits  # the export's, so that both models' texts are normalised for its language
    spell: Callable[[str], Sequence[int]] = str.encode  # a text's tokens
    probe: Probe | None = None
    said: Sequence[Prediction] = ()  # by the source
    long: LongRecording | None = None

    def verify(
        self, export: Predictor, int8: bool, allowance: float, *, may_be_foreign: bool
    ) -> Verification:
        """`allowance` is the error that int8 or a probed runtime may add, as a fraction.

        `may_be_foreign` says that nobody chose the rows for this model, which may not know their words.
        """
        self.options = with_window(export, [], self.options)  # the source is to hear the same windows
        by_length = sorted(self.examples, key=lambda example: example.seconds or len(example.text))
        # First, so that neither model is timed while it warms up.
        gap = self._logit_gap(export, spread_over(by_length, PROBED_ROWS))
        theirs, ours = self._run(self.source), self._run(export)
        self.said = theirs.predictions
        answers = [[self._answer(each) for each in run.predictions] for run in (theirs, ours)]
        differing = [row for row, (one, other) in enumerate(zip(*answers, strict=True)) if one != other]
        rows = len(self.examples)
        ties = math.ceil(rows * TIE_SHARE) if rows >= FEWEST_ROWS_FOR_A_TIE else 0
        is_exact = not int8 and self.probe is None
        if differing and (gap is None or (is_exact and len(differing) <= ties)):
            own = self._logit_gap(export, [self.examples[row] for row in differing[:PROBED_ROWS]])
            gap = own if gap is None else max(gap, own or 0.0)
        if gap is None and not differing:
            raise DataError(
                f"No speech was heard in the rows of {self.name} that were tried, so they prove nothing. "
                "Name recordings of speech with --verify."
            )
        metric, source_error, export_error, units = self._errors(theirs.predictions, ours.predictions)

        failures = []
        tolerance = INT8_TOLERANCE if int8 else self.probe.tolerance if self.probe else FLOAT_TOLERANCE
        if gap is None or not math.isfinite(gap):
            failures.append("Its logits are missing, not finite, or of another shape than the source's.")
        elif gap > tolerance:
            failures.append(
                f"Its logits differ by {gap:.1%} of their spread, and {tolerance:.1%} is allowed."
            )
        if is_exact and len(differing) > ties:
            failures.append(
                f"It differs on {len(differing):,} of {count(rows, 'row')}; ties may explain {ties}."
            )
        if int8 and may_be_foreign and source_error > FOREIGN_ERROR:
            warn(
                f"The source itself gets {source_error:.0%} of {self.name} wrong, so only logits could be "
                "compared, and what int8 costs is NOT known. Measure it on your own speech with --verify DATA."
            )
        elif int8:
            scarce = _too_little(*units, allowance)
            if export_error - source_error > allowance + 1e-12:
                failures.append(
                    f"int8 took {ERROR_NAMES[metric]} from {source_error:.1%} to {export_error:.1%}, and "
                    f"--max-error-increase allows {100 * allowance:g} in points. "
                    f"{scarce}Leave out --int8, or allow more."
                )
            elif scarce and not failures:
                warn(f"int8 passed, on little evidence. {scarce}".strip())
        elif not is_exact and export_error - source_error > allowance + 1e-12:
            # Its logits have shown that the weights are right, and its features change doubtful words either way.
            change = f"{ERROR_NAMES[metric]} went from {source_error:.1%} to {export_error:.1%}"
            both = (assessment_of(self.traits, self.examples, run.predictions) for run in (ours, theirs))
            if compare(*both).verdict == "worse":
                failures.append(
                    f"{change}, which is beyond chance, and --max-error-increase allows {100 * allowance:g} in "
                    "points. Try another --format, or allow more."
                )
            elif not failures:
                warn(f"{change}, which on {count(rows, 'row')} may be chance. Name more data with --verify.")
        long = None
        if self.traits.hears:
            long = self._try_long(export)
            # Where the source is guessing, any rounding changes how much it writes.
            is_telling = source_error <= FOREIGN_ERROR
            if stops_early(long.export_words, long.source_words) and (is_telling or is_exact):
                failures.append(
                    f"On a recording of {long.seconds:.0f} s it wrote {long.export_words:,} words, and its source "
                    f"{long.source_words:,}."
                )
            elif stops_early(long.source_words, long.words) and is_telling:
                warn(
                    f"The source itself stops early on long speech: it wrote {long.source_words:,} words for "
                    f"{long.seconds:.0f} s, and {long.words:,} for the same speech in clips. Train it with "
                    "--keep on long recordings, or with a larger --blend."
                )
        return Verification(
            data=self.name,
            rows=rows,
            identical=rows - len(differing),
            metric=metric,
            source_error=source_error,
            export_error=export_error,
            source_seconds=theirs.seconds,
            export_seconds=ours.seconds,
            logit_difference=gap if gap is not None and math.isfinite(gap) else None,
            passed=not failures,
            failures=tuple(failures),
            differences=tuple(
                DifferentRow(
                    self.examples[row].file, self.examples[row].line, answers[0][row], answers[1][row]
                )
                for row in differing
            ),
            long=long,
        )

    def _try_long(self, export: Predictor) -> LongTrial:
        long = long_recording(self.examples, self.said, self._tokens())
        theirs, ours = (
            count_words(predict(model, [long.example], self.options)[0]) for model in (self.source, export)
        )
        self.long = replace(long, words=theirs if long.words is None else long.words)
        return LongTrial(long.example.seconds or 0.0, self.long.words or 0, theirs, ours)

    def try_other(self, other: Predictor, settings: dict[str, object], allowance: float) -> StockTrial:
        """After `verify`. It hears other windows than the source, so it need only not be clearly worse."""
        wordiest = int(np.argmax(self._tokens()))
        rows = sorted({*spread_over(range(len(self.examples)), STOCK_ROWS), wordiest})
        examples = [self.examples[row] for row in rows]
        theirs = assessment_of(self.traits, examples, [self.said[row] for row in rows])
        singly = replace(self.options, batch_size=1)  # as it works, and progress is shown by the batch
        ours = assessment_of(self.traits, examples, predict(other, examples, singly))
        difference = compare(ours, theirs)
        assert self.long is not None
        # Whole, as a user gives it, and not cut at its pauses first.
        words = count_words(other.predict([Input(self.long.example, self.long.samples)], singly)[0])
        is_close = difference.value <= allowance or difference.verdict != "worse"
        passed = is_close and not stops_early(words, self.long.words or 0)
        return StockTrial(settings, len(rows), theirs.scores.error, ours.scores.error, passed, words)

    def rows_over(self, most_tokens: Callable[[Seconds], int]) -> int:
        """After `verify`: how many rows that are heard at once need more tokens than a limit gives them."""
        return sum(
            len(self.spell(said.text)) > most_tokens(example.seconds)
            for example, said in zip(self.examples, self.said, strict=True)
            if example.seconds and example.seconds <= self.traits.max_seconds and not said.stopped
        )

    def _tokens(self) -> list[int]:
        return [len(self.spell(example.text)) for example in self.examples]

    def _run(self, model: Predictor) -> Run:
        began = time.perf_counter()
        return Run(predict(model, self.examples, self.options), time.perf_counter() - began)

    def _answer(self, prediction: Prediction) -> str:
        if not self.traits.classifies:
            return prediction.text
        return str(self.traits.labels[int(np.argmax(prediction.probabilities))])

    def _errors(
        self, theirs: list[Prediction], ours: list[Prediction]
    ) -> tuple[str, float, float, tuple[int, str]]:
        """The metric, both errors, and how many of what they were counted on."""
        rows = len(self.examples)
        if self.traits.classifies and all(example.label is None for example in self.examples):
            changed = sum(
                max(source.probabilities) - source.probabilities[np.argmax(export.probabilities)] > NEAR_TIE
                for source, export in zip(theirs, ours, strict=True)
            )
            return "changed", 0.0, changed / rows, (rows, "row")
        source, export = (assessment_of(self.traits, self.examples, each).scores for each in (theirs, ours))
        if not isinstance(source, SpeechScores):
            return "macro_f1_error", source.error, export.error, (rows, "row")
        characters = sum(len(example.text) for example in self.examples)
        units = (source.words, "word") if source.metric == "wer" else (characters, "character")
        return source.metric, source.error, export.error, units

    def _logit_gap(self, export: Predictor, examples: Sequence[Example]) -> float | None:
        if self.probe:
            return logit_gap(self.probe.logits_of(examples, export.traits.max_seconds))
        return logit_gap(predicted_logits(self.source, export, examples, self.options))


def spread_over(rows: Sequence[Row], most: int) -> list[Row]:
    """At even steps, from the first to the last."""
    return [rows[place] for place in np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def _too_little(number: int, unit: str, allowance: float) -> str:
    # Rounding mends about as many errors as it makes, so with fewer than ten to spare, luck decides.
    if number * max(allowance, 0.01) >= 10:
        return ""
    return (
        f"With only {count(number, unit)}, each moves the error by about {100 / max(number, 1):.1f} points, "
        "so chance plays a large part: name more data with --verify. "
    )
