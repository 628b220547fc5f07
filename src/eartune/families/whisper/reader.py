"""From clips to text: windows, language, guards and words, on any engine that can run Whisper."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from eartune.data.example import Example, Problem
from eartune.decoding.beams import PREFERENCE
from eartune.decoding.hotwords import Bias, spotter_of
from eartune.decoding.hypothesis import Hypothesis, token_limit
from eartune.decoding.search import search
from eartune.decoding.spelling import part_of_character
from eartune.errors import OptionError
from eartune.families.engines import SearchEngine, StepEngine, TimesTokens
from eartune.families.exportable import DETECT
from eartune.families.predictor import Input, Traits
from eartune.families.reader import Reader
from eartune.families.whisper.prompts import Prompts
from eartune.families.whisper.timing import timed_words
from eartune.families.whisper.windows import FULL_WINDOW, decoding_window, is_scant, is_unsure, pad_to_window
from eartune.options import DecodeOptions, Seconds
from eartune.prediction import Prediction, Word
from eartune.progress import note

Engine: TypeAlias = StepEngine[Any] | SearchEngine[Any]
Heard: TypeAlias = tuple[Prediction, float]  # with the log-probability of its tokens
UNSPACED_LANGUAGES = frozenset({"zh", "ja", "th", "lo", "my", "km", "yue", "bo"})
# The audio, padding included, that a CPU encodes and decodes at once. It bounds the cached keys and values.
SECONDS_AT_ONCE: Seconds = 360.0


class WhisperReader(Reader[Engine]):
    steered_by = ("hotwords", "prompt")

    def __init__(self, prompts: Prompts, has_padding: bool) -> None:
        self.prompts = prompts
        self.has_padding = has_padding  # whether its engine can take cached padding
        self._piece_of = cache(self._piece)

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        language, task = self.prompts.language, self.prompts.task
        return Traits("Whisper", "speech", FULL_WINDOW, language=language, task=task, times_words=True)

    def check(self, options: DecodeOptions) -> None:
        super().check(options)
        self._previous_text(options)

    def faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        self.prompts.settle(Example(), options)  # a bad option is one error, not one for every row
        if refusal := self.prompts.refusal(example.language, example.task):
            yield Problem.error(example, "unknown_language", refusal)

    def choose_window(self, options: DecodeOptions) -> str:
        if options.window == "fitted" and self.prompts.fitted is None:
            raise OptionError(
                "--window fitted needs a model that eartune trained on fitted windows. This one would repeat "
                "itself on them. Leave --window out."
            )
        if options.window in ("full", "fitted"):
            return options.window
        if options.window != "cached" and self.prompts.fitted:
            return "fitted"
        if options.window == "cached" and not self.has_padding:
            note("This export holds no cached padding, so it hears 30 s windows.")
        return "cached" if self.has_padding else "full"

    def prefix(self, example: Example, options: DecodeOptions) -> list[int]:
        language, task = self.prompts.settle(example, options)
        tokens = self.prompts.prefix(language or "en", task)
        return tokens if language else [tokens[0], DETECT, *tokens[2:]]

    def written_in(self, example: Example, options: DecodeOptions, prefix: list[int]) -> str | None:
        language, task = self.prompts.settle(example, options)
        return "en" if task == "translate" else language or self.prompts.named_in(prefix)[0]

    def language_and_task(self, example: Example, options: DecodeOptions) -> dict[str, str | None]:
        language, task = self.prompts.settle(example, options)
        return {"language": self.prompts.stand_ins.get(language or "", language), "task": task}

    def language_probabilities(self, engine: Engine, encoded: object, rows: int) -> Tensor:
        """(rows, languages), in the order of `Prompts.languages`."""
        if not isinstance(engine, StepEngine):
            return engine.language_probabilities(encoded, list(self.prompts.languages))
        logits = engine.stepper(encoded).step(torch.full((rows, 1), self.prompts.start))
        return logits[:, list(self.prompts.languages.values())].float().softmax(-1)

    def read(self, engine: Engine, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        kind, fitted = self.choose_window(options), self.prompts.fitted
        windows = {row: decoding_window(item.seconds, kind, fitted) for row, item in enumerate(inputs)}
        found = self._in_windows(engine, inputs, windows, options, mixed=kind == "cached")
        # These are how Whisper fails on a window that it does not know, so such clips get the stock one.
        again = {}
        for row, (first, log_probability) in found.items():
            seconds = inputs[row].seconds
            is_doubted = is_scant(first.text, seconds) or is_unsure(log_probability, seconds)
            if windows[row] < FULL_WINDOW and (first.stopped or (kind == "cached" and is_doubted)):
                again[row] = FULL_WINDOW
        found |= self._in_windows(engine, inputs, again, options, mixed=False)
        return [found[row][0] for row in range(len(inputs))]

    def _in_windows(
        self,
        engine: Engine,
        inputs: Sequence[Input],
        windows: dict[int, Seconds],
        options: DecodeOptions,
        mixed: bool,
    ) -> dict[int, Heard]:
        """Unless `mixed`, only clips of one window share a batch."""
        found: dict[int, Heard] = {}
        order = sorted(windows, key=lambda row: -windows[row])
        for _, group in groupby(order, lambda row: mixed or windows[row]):
            rows = list(group)
            # On a GPU, the prediction path halves a batch that does not fit.
            most = (
                len(rows)
                if engine.on_gpu
                else max(1, int(SECONDS_AT_ONCE / windows[rows[0]] / options.beams))
            )
            for part in np.array_split(rows, math.ceil(len(rows) / most)):
                encoded = engine.encode([_in_window(inputs[row], windows[row]) for row in part])
                predictions = self._decode(engine, encoded, [inputs[row] for row in part], options)
                found.update(zip(part.tolist(), predictions, strict=True))
        return found

    def _decode(
        self, engine: Engine, encoded: object, inputs: list[Input], options: DecodeOptions
    ) -> list[Heard]:
        prompts = self.prompts
        prefixes = [self.prefix(item.example, options) for item in inputs]
        if any(DETECT in prefix for prefix in prefixes):
            languages = list(prompts.languages.values())
            detected = self.language_probabilities(engine, encoded, len(inputs)).argmax(-1).tolist()
            for prefix, best in zip(prefixes, detected, strict=True):
                prefix[1] = languages[best] if prefix[1] == DETECT else prefix[1]
        previous = self._previous_text(options)
        prompted = [previous + prefix for prefix in prefixes]
        limits = [token_limit(item.seconds, prompts.room - len(previous)) for item in inputs]
        if isinstance(engine, StepEngine):
            bias = (
                Bias(spotter_of(options.hotwords, None, PREFERENCE), self._piece_of)
                if options.hotwords
                else None
            )
            found = search(
                engine.stepper(encoded), prompted, prompts.end, limits, options, prompts.suppression, bias
            )
        else:
            found = engine.search(encoded, prompted, limits, options)

        predictions = []
        for row, (item, prefix, hypothesis) in enumerate(zip(inputs, prefixes, found, strict=True)):
            language, tokens = self.written_in(item.example, options, prefix), hypothesis.tokens
            log_probability = sum(hypothesis.log_probabilities)
            if options.words and tokens and isinstance(engine, TimesTokens):
                starts, scores = engine.align(encoded, row, prefix, tokens, item.seconds)
                hypothesis = replace(hypothesis, log_probabilities=scores or hypothesis.log_probabilities)
                words = timed_words(self._words(hypothesis, language), starts, item.seconds)
            else:
                words = tuple(word for word, _ in self._words(hypothesis, language))
            labels = (*prefix, *tokens, prompts.end) if options.logits else ()
            text = prompts.text_of(tokens).strip()
            prediction = Prediction(
                text, words, language, hypothesis.stopped, tokens=labels, logits=hypothesis.first_logits
            )
            predictions.append((prediction, log_probability))
        return predictions

    def _previous_text(self, options: DecodeOptions) -> list[int]:
        if not options.prompt:
            return []
        marker = self.prompts.tokenizer.token_to_id("<|startofprev|>")
        if marker is None:
            raise OptionError("This Whisper's tokenizer has no <|startofprev|>, so it takes no --prompt.")
        tokens, most = self.prompts.spell(options.prompt), self.prompts.max_tokens // 2 - 1
        if len(tokens) > most:
            raise OptionError(
                f"--prompt has {len(tokens):,} tokens, and Whisper takes {most}. Shorten it, or list its terms "
                "for --hotwords."
            )
        return [marker, *tokens]

    def _piece(self, token: int) -> bytes:
        text = self.prompts.text_of([token])
        return (
            "\ufffd" in text and part_of_character(self.prompts.tokenizer.id_to_token(token) or "")
        ) or text.encode()

    def _words(self, hypothesis: Hypothesis, language: str | None) -> list[tuple[Word, int]]:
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
            begins = piece[:1].isspace() or (language in UNSPACED_LANGUAGES and piece[:1].isalnum())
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


def _in_window(item: Input, window: Seconds) -> Input:
    if item.samples is None:  # its features are those of 30 s, which the engine cuts to this length
        return item._replace(example=Example(seconds=window))
    return item._replace(samples=pad_to_window(item.samples, window))


def _is_punctuation(piece: str) -> bool:
    return all(unicodedata.category(character)[0] in "PZ" for character in piece)
