"""ONNX graphs as predictors."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eartune.audio.clip import Samples
from eartune.data.example import Example, Problem
from eartune.errors import OptionError, import_extra
from eartune.families.exportable import Classify, FramesToText
from eartune.families.predictor import Input, Predictor
from eartune.options import SAMPLING_RATE, DecodeOptions, LoadOptions
from eartune.prediction import Prediction
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.predictors import ClassifierPredictor, ExportPredictor, gpu_index, require_own_precision

Arrays: TypeAlias = dict[str, NDArray[Any]]

# onnxruntime keeps every attention score of a batch, and its memory is never given back.
ENCODED_AT_ONCE = 30 * SAMPLING_RATE


def load(folder: Path, manifest: Manifest, options: LoadOptions) -> Predictor:
    require_own_precision(options)
    if manifest.kind == Classify.kind:
        graph = Graph(folder / "model.onnx", options)
        return ClassifierPredictor(folder, manifest, lambda batch: graph(batch)["logits"])
    return (_Frames if manifest.kind == FramesToText.kind else _Decoding)(folder, manifest, options)


class Graph:
    def __init__(self, path: Path, options: LoadOptions) -> None:
        runtime = import_extra("onnxruntime", "onnx")
        runtime.disable_telemetry_events()
        providers: list[Any] = ["CPUExecutionProvider"]
        if (index := gpu_index(options)) is not None:
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": index}))
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = torch.get_num_threads()
        settings.log_severity_level = 4  # its errors are raised as well
        # Or one graph's idle threads would spin while the other graph, or the audio decoder, works.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that it falls back on the CPU, which is an error here
            self.session = runtime.InferenceSession(str(path), settings, providers, enable_fallback=False)
        if index is not None and "CUDAExecutionProvider" not in self.session.get_providers():
            raise OptionError(
                f"--device is {options.device}, and onnxruntime cannot use CUDA here. Install onnxruntime-gpu "
                "in its place, with the CUDA libraries that it needs, or leave --device out."
            )
        self.inputs = [entry.name for entry in self.session.get_inputs()]
        self.outputs = [entry.name for entry in self.session.get_outputs()]

    def __call__(self, given: Arrays) -> Arrays:
        """Takes from `given` what the graph needs."""
        found = self.session.run(None, {name: given[name] for name in self.inputs})
        return dict(zip(self.outputs, found, strict=True))


def _padded(clips: Sequence[Samples]) -> Arrays:
    lengths = np.array([len(clip) for clip in clips], np.int64)
    samples = np.zeros((len(clips), lengths.max()), np.float32)
    for row, clip in zip(samples, clips, strict=True):
        row[: len(clip)] = clip
    return {"samples": samples, "lengths": lengths}


class _Frames(ExportPredictor):
    def __init__(self, folder: Path, manifest: Manifest, options: LoadOptions) -> None:
        super().__init__(folder, manifest)
        self.graph = Graph(folder / "model.onnx", options)

    def run(self, inputs: list[Input], options: DecodeOptions) -> list[Prediction]:
        found = self.graph(_padded([item.samples for item in inputs if item.samples is not None]))
        return [
            self.restored.read(logits[:frames], options)
            for logits, frames in zip(found["logits"], found["frames"], strict=True)
        ]


class _Decoding(ExportPredictor):
    """It is its own `Engine`."""

    def __init__(self, folder: Path, manifest: Manifest, options: LoadOptions) -> None:
        super().__init__(folder, manifest)
        self.encoder, self.decoder = (
            Graph(folder / name, options) for name in ("encoder.onnx", "decoder.onnx")
        )
        self.traits = replace(manifest.traits, times_words=False)
        self.pads_memory = "frames" in self.encoder.outputs

    def input_faults(self, example: Example, options: DecodeOptions) -> Iterator[Problem]:
        return self.restored.input_faults(example, options)

    def run(self, inputs: list[Input], options: DecodeOptions) -> list[Prediction]:
        if self.manifest.int8 and self.pads_memory:
            # Padding changes the last bits of a sum, which int8 can round up into another word.
            return [self.restored.predict(self, [item], options)[0] for item in inputs]
        return self.restored.predict(self, inputs, options)

    def encode(self, clips: Sequence[Samples]) -> Arrays:
        rows = len(clips) if self.pads_memory else max(1, ENCODED_AT_ONCE // len(clips[0]))
        parts = [self.encoder(_padded(clips[first : first + rows])) for first in range(0, len(clips), rows)]
        return {name: np.concatenate([part[name] for part in parts]) for name in self.encoder.outputs}

    def stepper(self, encoded: Arrays) -> "_Stepper":
        return _Stepper(self.decoder, encoded)


class _Stepper:
    def __init__(self, decoder: Graph, encoded: Arrays) -> None:
        self.decoder, self.encoded = decoder, encoded
        self.past = {
            name.replace("memory", "past"): array[:, :, :0]
            for name, array in encoded.items()
            if name != "frames"
        }
        self.clips = list(range(len(next(iter(encoded.values())))))

    def step(self, tokens: Tensor) -> Tensor:
        found = self.decoder({"tokens": tokens.numpy(), **self.past, **self.encoded})
        self.past = {name: found[name.replace("past", "present")] for name in self.past}
        return torch.from_numpy(found["logits"])

    def keep(self, rows: Tensor) -> None:
        kept = rows.tolist()
        self.past = {name: array[kept] for name, array in self.past.items()}
        clips = [self.clips[row] for row in kept]
        if clips != self.clips:  # beams of one clip change places at every step, and share their memory
            self.encoded, self.clips = {name: array[kept] for name, array in self.encoded.items()}, clips
