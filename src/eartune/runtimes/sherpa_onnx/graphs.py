"""One graph's file. sherpa-onnx passes inputs by their order, and reads a model's sizes from its metadata."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import onnx
from torch import nn

from eartune.runtimes.onnx.int8 import quantise
from eartune.runtimes.onnx.write import Axes, converted, save


def write_graph(
    path: Path,
    module: nn.Module,
    example: Iterable[object],
    inputs: Axes,
    outputs: Axes,
    int8: bool,
    metadata: Mapping[str, object] = {},
    rework: Callable[[onnx.ModelProto], None] | None = None,
) -> None:
    model = converted(module, example, inputs, outputs, path.parent)
    if int8:
        quantise(model)
    if rework:
        rework(model)
    for name, value in metadata.items():
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        model.metadata_props.add(key=name, value=text)
    save(model, path)
