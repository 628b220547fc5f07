"""whisper.cpp as an engine."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eartune.audio.clip import Samples
from eartune.decoding.hypothesis import Hypothesis, guarded
from eartune.errors import OptionError
from eartune.families.predictor import Input, Predictor
from eartune.families.reader import Pipeline
from eartune.options import DecodeOptions, LoadOptions
from eartune.runtimes.ggml.client import MOST_TOKENS, search_settings
from eartune.runtimes.ggml.context import Context
from eartune.runtimes.ggml.write import FILE_NAME
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.running import require_cpu, require_own_precision

MOST_BEAMS = 8


def load(folder: Path, manifest: Manifest, options: LoadOptions) -> Predictor:
    require_own_precision(options)
    require_cpu(options, "whisper.cpp")
    traits = replace(manifest.traits, times_words=False)
    engine = Engine(folder, manifest)
    return _Pipeline(traits, manifest.reader(folder), engine, runtime="a GGML export", refuses=("hotwords",))


class _Pipeline(Pipeline[Any]):
    def check(self, options: DecodeOptions) -> None:
        if options.beams > MOST_BEAMS:
            raise OptionError(f"--beams is {options.beams}, and whisper.cpp takes {MOST_BEAMS} at most.")
        super().check(options)


class Engine:
    """whisper.cpp encodes and searches in one call, so what is encoded here is still the clips' windows."""

    on_gpu = False

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.context, self.settings = Context(folder / FILE_NAME), search_settings(folder, manifest)
        self.end, self.frame_samples = manifest.rules["end"], manifest.rules["frame_samples"]
        self.full_window = manifest.rules["windows"][-1][1]

    def encode(self, inputs: Sequence[Input]) -> list[Samples]:
        return [item.samples for item in inputs if item.samples is not None]

    def language_probabilities(self, encoded: list[Samples], languages: Sequence[str]) -> Tensor:
        context, library = self.context, self.context.library
        found = np.zeros((len(encoded), library.whisper_lang_max_id() + 1), np.float32)
        for window, row in zip(encoded, found, strict=True):
            with context.lock:
                context.take(window, len(window) // self.frame_samples)
                library.whisper_lang_auto_detect(context.handle, 0, context.threads, row)
        return torch.from_numpy(found[:, [library.whisper_lang_id(code) for code in languages]])

    def search(
        self, encoded: list[Samples], prefixes: list[list[int]], limits: list[int], options: DecodeOptions
    ) -> list[Hypothesis]:
        found = []
        for window, prefix, limit in zip(encoded, prefixes, limits, strict=True):
            frames = len(window) // self.frame_samples
            settings = {
                **self.settings,
                **self._asked_by(prefix),
                "audio_ctx": frames,
                "beams": options.beams,
            }
            hypothesis = self._written(window, limit, **settings, no_timestamps=True, max_tokens=limit)
            if len(hypothesis.tokens) >= MOST_TOKENS and len(window) < self.full_window:
                hypothesis.stopped = "length"
            elif len(hypothesis.tokens) >= MOST_TOKENS:
                # With timestamps it goes on from the last one that it reached.
                timed = self._written(np.trim_zeros(window, "b"), limit, **settings)
                is_whole = len(timed.tokens) > MOST_TOKENS
                hypothesis = timed if is_whole else replace(hypothesis, stopped="length")
            found.append(hypothesis)
        return found

    def _asked_by(self, prefix: list[int]) -> dict[str, Any]:
        """It builds the prefix itself, from these settings."""
        library, handle = self.context.library, self.context.handle
        start = prefix.index(library.whisper_token_sot(handle))
        language = prefix[start + 1] - prefix[start] - 1 if library.whisper_is_multilingual(handle) else 0
        return {
            "language": library.whisper_lang_str(language),
            "translate": library.whisper_token_translate(handle) in prefix[start:],
            "prompt_tokens": prefix[1:start],
        }

    def _written(self, samples: Samples, limit: int, **settings: Any) -> Hypothesis:
        with self.context.lock:
            written = [token for token in self.context.transcribe(samples, **settings) if token.id < self.end]
        hypothesis = guarded([token.id for token in written], limit)
        hypothesis.log_probabilities = [token.plog for token in written[: len(hypothesis.tokens)]]
        return hypothesis
