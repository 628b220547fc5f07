"""sherpa-onnx as a predictor. It makes the features and searches by itself, and gives only what it wrote."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from eartune.audio.clip import Samples
from eartune.decoding.hypothesis import TOKENS_PER_SECOND, guarded
from eartune.decoding.spelling import Spelling
from eartune.decoding.words import Emission
from eartune.errors import OptionError
from eartune.families.exportable import (
    EncodeAndStep,
    NamesLanguage,
    Prompted,
    ReadsEmissions,
    Transduce,
)
from eartune.families.predictor import Input, Predictor
from eartune.families.reader import Pipeline
from eartune.options import SAMPLING_RATE, DecodeOptions, LoadOptions, Seconds
from eartune.prediction import Prediction
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.running import require_cpu, require_own_precision
from eartune.runtimes.sherpa_onnx import tokens
from eartune.runtimes.sherpa_onnx.client import stock_model

LONGEST: Seconds = 29.45  # its Whisper drops what comes after 29.5 s


def load(folder: Path, manifest: Manifest, options: LoadOptions) -> Predictor:
    require_own_precision(options)
    require_cpu(options, "sherpa-onnx")
    spelling = Spelling.read(folder)
    tokens.require_intact(folder, spelling, manifest.rules.get("blank"))
    kind = {EncodeAndStep.kind: _Whisper, Transduce.kind: _Transducer}.get(manifest.kind, _Ctc)
    return kind(folder, manifest, spelling)


class _Recognizer(Pipeline[Any]):
    def __init__(self, folder: Path, manifest: Manifest, spelling: Spelling, **traits: Any) -> None:
        reader, model = manifest.reader(folder), stock_model(folder, manifest)
        super().__init__(
            replace(manifest.traits, **traits),
            reader,
            model,
            runtime="a sherpa-onnx export",
            refuses=("hotwords", "prompt", "lm"),
        )
        self.rules, self.spelling = manifest.rules, spelling

    def check(self, options: DecodeOptions) -> None:
        if options.beams > 1:
            raise OptionError(
                "A sherpa-onnx export is decoded greedily. Leave out --beams, or export as ONNX."
            )
        super().check(options)

    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        self.check(options)
        return [
            self.read(item, item.samples, options)
            if item.samples is not None and item.seconds >= self.traits.min_seconds
            else Prediction()
            for item in inputs
        ]

    @abstractmethod
    def read(self, item: Input, samples: Samples, options: DecodeOptions) -> Prediction: ...


class _Whisper(_Recognizer):
    def __init__(self, folder: Path, manifest: Manifest, spelling: Spelling) -> None:
        super().__init__(folder, manifest, spelling, times_words=False, max_seconds=LONGEST)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.lock = threading.Lock()  # it keeps a stream's settings in its one decoder

    def choose_window(self, lengths: Sequence[Seconds | None], options: DecodeOptions) -> str:
        is_fitted = len(self.rules["windows"]) > 1
        own = "cached" if self.rules["cached_padding"] else "fitted" if is_fitted else "full"
        if options.window not in (None, "auto", "full", own):
            raise OptionError(f"This export's windows are {own}. Leave out --window.")
        return "full" if options.window == "full" else own

    def read(self, item: Input, samples: Samples, options: DecodeOptions) -> Prediction:
        window, (start, step) = self.choose_window([], options), self.rules["scant_text"]
        # sherpa-onnx gives no probabilities, so every clip that could be unsure is taken for it.
        is_unsure = window == "cached" and len(samples) <= self.rules["unsure_text"][0]
        if window != "full" and not is_unsure:
            first = self._heard(item, samples, options)
            is_scant = window == "cached" and len(first.text.encode()) <= max(0, len(samples) - start) // step
            if not (first.stopped or is_scant):
                return first
        # The encoder chooses its window by the clip's length, so silence makes it the stock one.
        lacking = max(0, round(LONGEST * SAMPLING_RATE) - len(samples))
        return self._heard(item, np.pad(samples, (0, lacking)), options)

    def _heard(self, item: Input, samples: Samples, options: DecodeOptions) -> Prediction:
        assert isinstance(self.reader, NamesLanguage) and isinstance(self.reader, Prompted)
        with self.lock:
            result = self.engine.recognize(samples, **self.reader.language_and_task(item.example, options))
        limit = min(len(self.rules["limits"]), int(item.seconds * TOKENS_PER_SECOND) + 1)
        left = guarded(self.tokenizer.encode(result.text, add_special_tokens=False).ids, limit)
        text = self.spelling.text_of(left.tokens) if left.stopped else result.text.strip()
        named = self.tokenizer.token_to_id(f"<|{result.lang}|>")
        language = self.reader.written_in(item.example, options, [] if named is None else [named])
        return Prediction(text, language=language, stopped=left.stopped)


class _Ctc(_Recognizer):
    def __init__(
        self, folder: Path, manifest: Manifest, spelling: Spelling, times_words: bool = False
    ) -> None:
        super().__init__(folder, manifest, spelling, times_words=times_words)
        self.ids = tokens.ids_of(spelling, manifest.rules["blank"])

    def read(self, item: Input, samples: Samples, options: DecodeOptions) -> Prediction:
        result = self.engine.recognize(samples)
        return Prediction(self.spelling.text_of([self.ids[token] for token in result.tokens]))


class _Transducer(_Ctc):
    def __init__(self, folder: Path, manifest: Manifest, spelling: Spelling) -> None:
        super().__init__(folder, manifest, spelling, times_words=True)

    def read(self, item: Input, samples: Samples, options: DecodeOptions) -> Prediction:
        assert isinstance(self.reader, ReadsEmissions)
        result, rate = self.engine.recognize(samples), SAMPLING_RATE / self.rules["frame_samples"]
        frames = -(-len(samples) // self.rules["frame_samples"])
        starts = [round(time * rate) for time in result.timestamps]
        lengths = [max(1, round(time * rate)) for time in result.durations] or [1] * len(starts)
        emissions = [
            Emission(self.ids[token], start, min(frames, start + length), score)
            for token, start, length, score in zip(
                result.tokens, starts, lengths, result.ys_log_probs, strict=True
            )
        ]
        return self.reader.written(emissions, frames, options)
