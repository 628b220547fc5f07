"""A CTranslate2 Whisper under eartune's own windows, prompts and guards. CTranslate2 runs no other family."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import WhisperFeatureExtractor

from eartune.decoding.search import Hypothesis, loop_start
from eartune.errors import OptionError, import_extra
from eartune.families.exportable import restore
from eartune.families.predictor import Predictor
from eartune.families.whisper.network import LogMel
from eartune.families.whisper.timing import FRAME_SECONDS, timed_words
from eartune.families.whisper.transcriber import Transcriber
from eartune.options import DecodeOptions, LoadOptions, Seconds
from eartune.prediction import Word
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.predictors import gpu_index

Encoded = NDArray[Any]  # (rows, frames, width)

FEATURES_AT_ONCE = 3000  # frames; a CPU is fastest when the activations stay in its cache
HALF_PRECISIONS = {"fp16": "float16", "bf16": "bfloat16"}


def load(folder: Path, manifest: Manifest, options: LoadOptions) -> Predictor:
    return CTranslate2Whisper(folder, manifest, options)


class CTranslate2Whisper(Transcriber):
    def __init__(self, folder: Path, manifest: Manifest, options: LoadOptions) -> None:
        self.library = import_extra("ctranslate2", "ctranslate2")
        super().__init__(restore(manifest.package, folder, manifest.traits, manifest.rules).prompts)
        self.traits = manifest.traits
        self.suppressed = manifest.rules["suppressed"]
        self.log_mel = LogMel(WhisperFeatureExtractor.from_pretrained(folder))
        index = gpu_index(options)
        self.device = "cpu" if index is None else "cuda"
        if index is not None and index >= self.library.get_cuda_device_count():
            raise OptionError(
                f"--device is {options.device}, and CTranslate2 finds no such GPU. Leave it out."
            )
        arithmetic = "int8_" * manifest.int8 + HALF_PRECISIONS.get(options.precision or "", "float32")
        if arithmetic not in self.library.get_supported_compute_types(self.device, index or 0):
            raise OptionError(
                f"CTranslate2 has no {arithmetic} on this {self.device}. Leave out --precision."
            )
        self.model = self.library.models.Whisper(
            str(folder),
            self.device,
            device_index=index or 0,
            compute_type=arithmetic,
            intra_threads=torch.get_num_threads(),
        )

    def _view(self, array: NDArray[Any]) -> Any:
        return self.library.StorageView.from_array(array)

    def encode(self, samples: Tensor) -> Encoded:
        frames = samples.shape[1] // self.log_mel.hop
        parts = []
        for rows in samples.split(
            max(1, FEATURES_AT_ONCE // frames) if self.device == "cpu" else len(samples)
        ):
            features = self.log_mel(rows).contiguous().numpy()
            encoded = self.model.encode(self._view(features), to_cpu=True)
            parts.append(np.array(encoded.to(self.library.DataType.float32)))
        return np.concatenate(parts)

    def language_probabilities(self, encoded: Encoded, rows: int) -> Tensor:
        heard = [dict(row) for row in self.model.detect_language(self._view(encoded))]
        return torch.tensor([[row[f"<|{code}|>"] for code in self.prompts.languages] for row in heard])

    def generate(
        self, encoded: Encoded, prefixes: list[list[int]], limits: list[int], options: DecodeOptions
    ) -> tuple[list[Hypothesis], NDArray[np.float32] | None]:
        results = self.model.generate(
            self._view(encoded),
            prefixes,
            beam_size=options.beams,
            max_length=_max_length(max(limits), prefixes),
            suppress_tokens=self.suppressed,
        )
        found = [_guarded(row.sequences_ids[0], limit) for row, limit in zip(results, limits, strict=True)]
        if options.words:
            for hypothesis in found:  # stand-ins, so that words are formed; aligning them gives the real ones
                hypothesis.log_probabilities = [0.0] * len(hypothesis.tokens)
        return found, self._first_logits(encoded, prefixes) if options.logits else None

    def _first_logits(self, encoded: Encoded, prefixes: list[list[int]]) -> NDArray[np.float32]:
        results = self.model.generate(
            self._view(encoded),
            prefixes,
            beam_size=1,
            max_length=_max_length(1, prefixes),
            suppress_blank=False,
            suppress_tokens=[],
            return_logits_vocab=True,
        )
        return np.stack([np.array(row.logits[0][0]).reshape(-1) for row in results])

    def time_words(
        self,
        encoded: Encoded,
        row: int,
        prefix: list[int],
        tokens: list[int],
        words: list[tuple[Word, int]],
        seconds: Seconds,
    ) -> tuple[Word, ...]:
        frames = max(1, min(encoded.shape[1], round(seconds / FRAME_SECONDS)))
        # It adds the token for no timestamps itself, and counts frames of features, two to the encoder's one.
        (found,) = self.model.align(self._view(encoded[row : row + 1]), prefix[:-1], [tokens], 2 * frames)
        first_frames: dict[int, int] = dict(reversed(found.alignments))
        starts = [first_frames.get(place, frames) * FRAME_SECONDS for place in range(len(tokens) + 1)]
        chances = iter(found.text_token_probs)
        rated = [
            (replace(word, confidence=float(np.prod([next(chances) for _ in range(count)]))), count)
            for word, count in words
        ]
        return timed_words(rated, starts, seconds)


def _max_length(tokens: int, prefixes: list[list[int]]) -> int:
    """CTranslate2 writes at most half of its `max_length`, and no more than the prefix leaves of it."""
    return max(2 * tokens, tokens + len(prefixes[0]) - 1)


def _guarded(tokens: list[int], limit: int) -> Hypothesis:
    """CTranslate2 cannot be stopped from outside, so the guards go over what it wrote, token by token."""
    for length in range(1, min(len(tokens), limit) + 1):
        if (cut := loop_start(tokens[:length])) >= 0:
            return Hypothesis(tokens[:cut], stopped="loop")
    return Hypothesis(tokens[:limit], stopped="length" if len(tokens) >= limit else None)
