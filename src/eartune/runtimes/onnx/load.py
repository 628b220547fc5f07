"""ONNX graphs as engines."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from eartune.decoding.search import CachedStepper
from eartune.errors import OptionError, import_extra
from eartune.families.exportable import Classify, FramesToText, Transduce
from eartune.families.predictor import Input, Predictor
from eartune.families.reader import Pipeline
from eartune.models.batch import Batch
from eartune.options import DecodeOptions, LoadOptions
from eartune.prediction import Prediction
from eartune.runtimes.manifest import Manifest
from eartune.runtimes.running import ClassifierGraph, gpu_index, require_own_precision

# onnxruntime keeps every attention score of a batch, and its memory is never given back.
SECONDS_AT_ONCE = 30
# Memory is padded to whole vectors of the processor, so that more padding changes no bit of a sum.
MEMORY_STEP = 16


def load(folder: Path, manifest: Manifest, options: LoadOptions) -> Predictor:
    require_own_precision(options)
    traits, reader = manifest.traits, manifest.reader(folder)
    if manifest.kind == Classify.kind:
        graph = Graph(folder / "model.onnx", options)
        return Pipeline(traits, reader, ClassifierGraph(manifest, lambda batch: graph(batch)["logits"]))
    if manifest.kind == FramesToText.kind:
        return Pipeline(traits, reader, _Frames(folder / "model.onnx", options))
    if manifest.kind == Transduce.kind:
        return Pipeline(traits, reader, _Transducer(folder, options))
    engine = _EncodeAndStep(folder, manifest, options)
    # Padding changes the last bits of a sum, which int8 can round up into another word.
    kind = _RowByRow if manifest.int8 and engine.pads_memory else Pipeline
    return kind(replace(traits, times_words=False), reader, engine)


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

    def __call__(self, given: Batch) -> Batch:
        """Takes from `given` what the graph needs."""
        found = self.session.run(None, {name: given[name].numpy() for name in self.inputs})
        return dict(zip(self.outputs, map(torch.from_numpy, found), strict=True))


def _padded(inputs: Sequence[Input]) -> Batch:
    clips = [torch.tensor(item.samples) for item in inputs]
    samples = torch.nn.utils.rnn.pad_sequence(clips, batch_first=True)
    return {"samples": samples, "lengths": torch.tensor([len(clip) for clip in clips])}


class _Frames(Graph):
    def frame_logits(self, inputs: Sequence[Input]) -> list[Tensor]:
        found = self(_padded(inputs))
        return [logits[:frames] for logits, frames in zip(found["logits"], found["frames"], strict=True)]


class _Transducer:
    def __init__(self, folder: Path, options: LoadOptions) -> None:
        self.encoder, self.predictor, self.joint = (
            Graph(folder / f"{name}.onnx", options) for name in ("encoder", "predictor", "joint")
        )

    def hear(self, inputs: Sequence[Input]) -> list[Tensor]:
        found = self.encoder(_padded(inputs))
        return [encoded[:frames] for encoded, frames in zip(found["encoded"], found["frames"], strict=True)]

    def advance(self, tokens: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        found = self.predictor({"tokens": tokens, "states": states})
        return found["predictions"], found["next_states"]

    def join(self, frames: Tensor, predictions: Tensor) -> Tensor:
        return self.joint({"encoded": frames, "predictions": predictions})["logits"]


class _EncodeAndStep:
    on_gpu = False  # its keys and values come back to the CPU at every step

    def __init__(self, folder: Path, manifest: Manifest, options: LoadOptions) -> None:
        self.encoder, self.decoder = (
            Graph(folder / name, options) for name in ("encoder.onnx", "decoder.onnx")
        )
        self.pads_memory = "frames" in self.encoder.outputs
        self.step = MEMORY_STEP if manifest.rules.get("cached_padding") else 1

    def encode(self, inputs: Sequence[Input]) -> Batch:
        if self.pads_memory:
            return self.encoder(_padded(inputs))
        parts = []
        for seconds, group in groupby(inputs, lambda item: item.seconds):
            alike, rows = list(group), max(1, int(SECONDS_AT_ONCE / seconds))
            parts += [
                self.encoder(_padded(alike[first : first + rows])) for first in range(0, len(alike), rows)
            ]
        return {name: self._joined([part[name] for part in parts]) for name in self.encoder.outputs}

    def _joined(self, parts: list[Tensor]) -> Tensor:
        longest = -(-max(part.shape[2] for part in parts) // self.step) * self.step
        joined = parts[0].new_zeros(sum(map(len, parts)), parts[0].shape[1], longest, parts[0].shape[3])
        for place, part in zip(joined.split([len(part) for part in parts]), parts, strict=True):
            place[:, :, : part.shape[2]] = part
        return joined

    def stepper(self, encoded: Batch) -> CachedStepper:
        cached = [name.replace("memory", "past") for name in encoded if name != "frames"]

        def step(tokens: Tensor, past: list[Tensor], memory: list[Tensor]) -> list[Tensor]:
            given = dict(zip(["tokens", *cached, *encoded], [tokens, *past, *memory], strict=True))
            return list(self.decoder(given).values())

        tensors = list(encoded.values())
        return CachedStepper(step, tensors[: len(cached)], *tensors[len(cached) :])


class _RowByRow(Pipeline[Any]):
    def predict(self, inputs: Sequence[Input], options: DecodeOptions) -> list[Prediction]:
        return [self.reader.predict(self.engine, [item], options)[0] for item in inputs]
