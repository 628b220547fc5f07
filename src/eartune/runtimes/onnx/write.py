"""Each kind of graph as ONNX files, with a free batch size and free lengths."""

import math
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
import torch
from torch import nn

from eartune.families.exportable import Classify, EncodeAndStep, Exportable, FramesToText
from eartune.runtimes import tracing
from eartune.runtimes.onnx.batching import loop_over_rows
from eartune.runtimes.onnx.int8 import quantise

OPSET = 18
LARGEST_FILE = 1_800_000_000  # bytes of weights; protobuf stops at 2 GB, so more go into a second file

Axes = dict[str, dict[int, str]]  # for each input or output in order, its free axes


def write(exportable: Exportable, folder: Path, int8: bool) -> None:
    def graph(name: str, module: nn.Module, example: Iterable[object], inputs: Axes, outputs: Axes) -> None:
        model = _converted(module, example, inputs, outputs, folder)
        if int8:
            quantise(model)
        if "clip" in inputs:
            loop_over_rows(model, exportable.rules.frame_samples)
        size = sum(
            math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            for tensor in model.graph.initializer
        )
        onnx.save_model(
            model, folder / name, save_as_external_data=size > LARGEST_FILE, location=f"{name}.data"
        )

    clip = {"clip": {1: "time"}}
    with tracing.tracing():
        if isinstance(exportable, Classify):
            texts = {name: {0: "batch", 1: "tokens"} for name in exportable.example}
            graph(
                "model.onnx", exportable.network, exportable.example.values(), texts, {"logits": {0: "batch"}}
            )
        elif isinstance(exportable, FramesToText):
            exportable.spelling.write(folder)
            graph("model.onnx", exportable.network, [tracing.clips()], clip, {"logits.alone": {1: "frames"}})
        elif isinstance(exportable, EncodeAndStep):
            exportable.spelling.write(folder)
            example = tracing.step_inputs(exportable)
            layers = len(example[1]) // 2
            memory = _cache("memory", layers, "frames")
            inputs = {
                "tokens": {0: "batch", 1: "new"} if len(exportable.rules.prefix) > 1 else {0: "batch"},
                **_cache("past", layers, "seen"),
                **memory,
                "frames": {0: "batch"},
            }
            outputs = {"logits": {0: "batch"}, **_cache("present", layers, "seen_and_new")}
            graph("decoder.onnx", exportable.step, example, inputs, outputs)
            inputs, outputs = {"samples": {0: "batch", 1: "time"}}, memory
            if not exportable.rules.windows:
                inputs, outputs = clip, {f"{name}.alone": axes for name, axes in memory.items()}
            graph("encoder.onnx", exportable.encoder, [tracing.encoder_inputs(exportable)], inputs, outputs)


def _cache(name: str, layers: int, time: str) -> Axes:
    return {
        f"{name}.{layer}.{part}": {0: "batch", 2: time}
        for layer in range(layers)
        for part in ("keys", "values")
    }


def _converted(
    module: nn.Module, example: Iterable[object], inputs: Axes, outputs: Axes, folder: Path
) -> onnx.ModelProto:
    # The tracing exporter takes a small part of the time of the one built on torch.export, and follows the
    # same traces as TorchScript. It writes a large model's tensors as many files, hence the scratch folder.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        path = str(Path(scratch) / "graph.onnx")
        torch.onnx.export(
            module.eval(),
            tuple(example),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            opset_version=OPSET,
            dynamo=False,
        )
        return onnx.load(path)
