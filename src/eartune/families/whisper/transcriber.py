"""From clips to text: windows, language, guards and words, over any runtime that can run Whisper."""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eartune.audio.clip import Samples
from eartune.data.example import Example, Problem
from eartune.decoding.search import Hypothesis, Stepper, search, token_limit
from eartune.families.predictor import Input
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.windows import FULL_WINDOW, decoding_window
from eartune.options import SAMPLING_RATE, DecodeOptions, Seconds
from eartune.prediction import Prediction, Word

UNSPACED_LANGUAGES = frozenset({"zh", "ja", "th", "lo", "my", "km", "yue", "bo"})


def pad_to_window(clips: Sequence[Samples], window: Seconds) -> Tensor:
    padded = np.zeros((len(clips), round(window * SAMPLING_RATE)), np.float32)
    for row, clip in zip(padded, clips, strict=True):
        row[: len(clip)] = clip[: len(row)]  # resampling can overshoot a full window by a sample or two
    return torch.from_numpy(padded)


class Transcriber(ABC):
    """A runtime supplies `encode` and either `stepper`, or its own `detect` and `generate`."""

    # The audio, padding included, that is encoded and decoded at once. It bounds the cached keys and values.
    seconds_at_once: Seconds = 360.0

    def __init__(self, prompts: Prompts) -> None:
        self.prompts = prompts

    @abstractmethod
    def encode(self, samples: Tensor) -> Any:
        """(rows, samples), padded to one window."""

    def stepper(self, encoded: Any) -> Stepper:
        raise NotImplementedError

    def language_probabilities(self, encoded: Any, rows: int) -> Tensor:
        """(rows, languages), in the order of `Prompts.languages`."""
        logits = self.stepper(encoded).step(torch.full((rows, 1), self.prompts.start))
        return logits[:, list(self.prompts.languages.values())].float().softmax(-1)

    def detect(self, encoded: Any, rows: int) -> list[str]:
        codes = list(self.prompts.languages)
        return [codes[best] for best in self.language_probabilities(encoded, rows).argmax(-1).tolist()]

    def generate(
        self, encoded: Any, prefixes: list[list[int]], limits: list[int], options: DecodeOptions
    ) -> tuple[list[Hypothesis], NDArray[np.float32] | None]:
        """Each row's tokens and, if `options.logits` asks, the first step's (rows, vocabulary) logits."""
        stepper = _Suppressing(self.stepper(encoded), self.prompts, options.logits)
        found = search(stepper, torch.tensor(prefixes), self.prompts.end, limits, options.beams)
        return found, stepper.first_logits

    def time_words(
        self,
        encoded: Any,
        row: int,
        prefix: list[int],
        tokens: list[int],
        words: list[tuple[Word, int]],
        seconds: Seconds,
    ) -> tuple[Word, ...]:
        """`words` are untimed, each with its number of tokens. A runtime that can time them does so here."""
        return tuple(word for word, _ in words)

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.prompts.faults(example, options)

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        fitted = self.prompts.record.fitted
        windows = {
            row: decoding_window(_seconds(item), fitted, options.window) for row, item in enumerate(inputs)
        }
        found = self._in_windows(inputs, windows, options)
        # Looping is how Whisper fails on a window that it does not know, so those clips get the stock one.
        again = {row: FULL_WINDOW for row in windows if found[row].stopped and windows[row] < FULL_WINDOW}
        found |= self._in_windows(inputs, again, options)
        return [found[row] for row in range(len(inputs))]

    def _in_windows(
        self, inputs: Sequence[Input], windows: dict[int, Seconds], options: DecodeOptions
    ) -> dict[int, Prediction]:
        found: dict[int, Prediction] = {}
        for window in sorted(set(windows.values())):
            rows = [row for row in windows if windows[row] == window]
            most = max(1, int(min(len(rows), self.seconds_at_once / window / options.beams)))
            for part in np.array_split(rows, math.ceil(len(rows) / most)):
                predictions = self._in_window([inputs[row] for row in part], window, options)
                found.update(zip(part.tolist(), predictions, strict=True))
        return found

    def _in_window(self, inputs: list[Input], window: Seconds, options: DecodeOptions) -> list[Prediction]:
        settled = [self.prompts.settle(item.example, options) for item in inputs]
        encoded = self.encode(
            pad_to_window([item.samples for item in inputs if item.samples is not None], window)
        )
        languages = [language or "" for language, _ in settled]
        if not all(languages):
            languages = [
                own or heard for own, heard in zip(languages, self.detect(encoded, len(inputs)), strict=True)
            ]
        prefixes = [
            self.prompts.prefix(language, task)
            for language, (_, task) in zip(languages, settled, strict=True)
        ]
        limits = [token_limit(_seconds(item), self.prompts.room) for item in inputs]
        hypotheses, logits = self.generate(encoded, prefixes, limits, options)

        predictions = []
        for row, hypothesis in enumerate(hypotheses):
            written_in = "en" if settled[row][1] == "translate" else languages[row]
            counted = self._words(hypothesis, spaced=written_in not in UNSPACED_LANGUAGES)
            words = tuple(word for word, _ in counted)
            if options.words and counted:
                words = self.time_words(
                    encoded, row, prefixes[row], hypothesis.tokens, counted, _seconds(inputs[row])
                )
            predictions.append(
                Prediction(
                    text=self.prompts.text_of(hypothesis.tokens).strip(),
                    words=words,
                    language=written_in,
                    stopped=hypothesis.stopped,
                    logits=None if logits is None else logits[row],
                )
            )
        return predictions

    def _words(self, hypothesis: Hypothesis, *, spaced: bool) -> list[tuple[Word, int]]:
        """Each word with its number of tokens. Its confidence is its tokens' joint probability."""
        tokens, scores = hypothesis.tokens, hypothesis.log_probabilities
        if len(scores) != len(tokens):
            return []
        words: list[list[tuple[str, list[float]]]] = []  # pieces of whole characters, with their scores
        start = 0
        for end in range(1, len(tokens) + 1):
            piece = self.prompts.text_of(tokens[start:end])
            if piece.endswith("\ufffd") and end < len(tokens):
                continue  # a character whose bytes go on in the next token
            begins = piece[:1].isspace() or (not spaced and piece[:1].isalnum())
            if not words or (begins and any(text.strip() for text, _ in words[-1])):
                words.append([])
            words[-1].append((piece, scores[start:end]))
            start = end
        counted = []
        for pieces in words:
            # Doubt about a comma says nothing about the word before it.
            telling = [piece for piece in pieces if not _is_punctuation(piece[0])] or pieces
            confidence = math.exp(sum(sum(own) for _, own in telling))
            if word := "".join(text for text, _ in pieces).strip():
                counted.append((Word(word, confidence), sum(len(own) for _, own in pieces)))
        return counted


def _is_punctuation(piece: str) -> bool:
    return all(unicodedata.category(character)[0] in "PZ" for character in piece)


def _seconds(item: Input) -> Seconds:
    return 0.0 if item.samples is None else len(item.samples) / SAMPLING_RATE


class _Suppressing:
    def __init__(self, stepper: Stepper, prompts: Prompts, keep_logits: bool) -> None:
        self.stepper, self.prompts, self.keep_logits = stepper, prompts, keep_logits
        self.penalty: Tensor | None = None  # (vocabulary,)
        self.first_logits: NDArray[np.float32] | None = None

    def step(self, tokens: Tensor) -> Tensor:
        logits = self.stepper.step(tokens).float()
        if self.penalty is None:
            if self.keep_logits:
                self.first_logits = logits.cpu().numpy().copy()
            self.penalty = torch.zeros(logits.shape[1], device=logits.device)
            self.penalty[self.prompts.never_decoded] = -math.inf
            logits[
                :, [token for token in self.prompts.suppressed_first if token < logits.shape[1]]
            ] = -math.inf
        return logits.add_(self.penalty)

    def keep(self, rows: Tensor) -> None:
        self.stepper.keep(rows)
