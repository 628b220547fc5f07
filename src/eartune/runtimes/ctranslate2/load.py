"""CTranslate2's Whisper as an engine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import WhisperFeatureExtractor

from eartune.decoding.hypothesis import Hypothesis, guarded
from eartune.errors import OptionError, import_extra
from eartune.families.engines import Alignment
from eartune.families.predictor import Input, Predictor
from eartune.families.reader import Pipeline
from eartune.models.spectra import LogMel
from eartune.options import SAMPLING_RATE, DecodeOptions, LoadOptions, Seconds
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.running import gpu_index

Encoded = NDArray[np.float32]  # (rows, frames, width)
SECONDS_AT_ONCE = 30  # a CPU is fastest when the activations stay in its cache
HALF_PRECISIONS = {"fp16": "float16", "bf16": "bfloat16"}


def load(folder: Path, manifest: Manifest, options: LoadOptions) -> Predictor:
    engine = Engine(folder, manifest, options)
    return Pipeline(
        manifest.traits,
        manifest.reader(folder),
        engine,
        engine.on_gpu,
        "a CTranslate2 export",
        refuses=("hotwords",),
    )


class Engine:
    def __init__(self, folder: Path, manifest: Manifest, options: LoadOptions) -> None:
        self.library = import_extra("ctranslate2", "ctranslate2")
        self.suppressed = manifest.rules["suppressed"]
        self.frame_seconds = manifest.rules["frame_samples"] / SAMPLING_RATE
        extractor = WhisperFeatureExtractor.from_pretrained(folder)
        self.log_mel = LogMel(extractor.mel_filters, extractor.n_fft, extractor.hop_length)
        index = gpu_index(options)
        self.on_gpu, device = index is not None, "cpu" if index is None else "cuda"
        if index is not None and index >= self.library.get_cuda_device_count():
            raise OptionError(
                f"--device is {options.device}, and CTranslate2 finds no such GPU. Leave it out."
            )
        arithmetic = "int8_" * manifest.int8 + HALF_PRECISIONS.get(options.precision or "", "float32")
        if arithmetic not in self.library.get_supported_compute_types(device, index or 0):
            raise OptionError(f"CTranslate2 has no {arithmetic} on this {device}. Leave out --precision.")
        self.model = self.library.models.Whisper(
            str(folder),
            device,
            device_index=index or 0,
            compute_type=arithmetic,
            intra_threads=torch.get_num_threads(),
        )

        self.view = self.library.StorageView.from_array

    def encode(self, inputs: Sequence[Input]) -> Encoded:
        samples = torch.from_numpy(np.stack([item.samples for item in inputs if item.samples is not None]))
        parts = []
        for rows in samples.split(
            len(inputs) if self.on_gpu else max(1, int(SECONDS_AT_ONCE / inputs[0].seconds))
        ):
            features = self.log_mel(rows).contiguous().numpy()
            encoded = self.model.encode(self.view(features), to_cpu=True)
            parts.append(np.array(encoded.to(self.library.DataType.float32)))
        return np.concatenate(parts)

    def language_probabilities(self, encoded: Encoded, languages: Sequence[str]) -> Tensor:
        found = [dict(row) for row in self.model.detect_language(self.view(encoded))]
        return torch.tensor([[row[f"<|{code}|>"] for code in languages] for row in found])

    def search(
        self, encoded: Encoded, prefixes: list[list[int]], limits: list[int], options: DecodeOptions
    ) -> list[Hypothesis]:
        def generate(tokens: int, **settings: object) -> list[Any]:
            # It writes at most half of its `max_length`, and no more than the prefix leaves of it.
            length = max(2 * tokens, tokens + len(prefixes[0]) - 1)
            return self.model.generate(self.view(encoded), prefixes, max_length=length, **settings)

        results = generate(max(limits), beam_size=options.beams, suppress_tokens=self.suppressed)
        # It cannot be stopped from outside, so the guards go over what it wrote.
        found = [guarded(row.sequences_ids[0], limit) for row, limit in zip(results, limits, strict=True)]
        if options.logits:
            firsts = generate(
                1, beam_size=1, suppress_blank=False, suppress_tokens=[], return_logits_vocab=True
            )
            for hypothesis, row in zip(found, firsts, strict=True):
                hypothesis.first_logits = np.array(row.logits[0][0]).reshape(-1)
        return found

    def align(
        self, encoded: Encoded, row: int, prefix: list[int], tokens: list[int], seconds: Seconds
    ) -> Alignment:
        frames = max(1, min(encoded.shape[1], round(seconds / self.frame_seconds)))
        # It adds the token for no timestamps itself, and counts frames of features, two to the encoder's one.
        (found,) = self.model.align(self.view(encoded[row : row + 1]), prefix[:-1], [tokens], 2 * frames)
        first_frames: dict[int, int] = dict(reversed(found.alignments))
        starts = [first_frames.get(place, frames) * self.frame_seconds for place in range(len(tokens) + 1)]
        return Alignment(starts, torch.tensor(found.text_token_probs).double().log().tolist())
