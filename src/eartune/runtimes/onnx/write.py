"""Each kind of graph as ONNX files, with a free batch size and free lengths."""

import math
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from eartune.families.exportable import Classify, EncodeAndStep, Exportable, FramesToText, Transduce
from eartune.runtimes import tracing
from eartune.runtimes.onnx.batching import loop_over_rows
from eartune.runtimes.onnx.int8 import quantise

OPSET = 18
LARGEST_FILE = 1_800_000_000  # bytes of weights; protobuf stops at 2 GB, so more go into a second file

Axes = dict[str, dict[int, str]]  # for each input or output in order, its free axes


def write(exportable: Exportable, folder: Path, int8: bool) -> None:
    def graph(name: str, module: nn.Module, example: Iterable[object], inputs: Axes, outputs: Axes) -> None:
        model = converted(module, example, inputs, outputs, folder)
        if int8:
            quantise(model)
        if "clip" in inputs:
            loop_over_rows(model, exportable.rules.frame_samples)
        save(model, folder / name)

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
        elif isinstance(exportable, Transduce):
            exportable.spelling.write(folder)
            step, joined = tracing.transducer_inputs(exportable)
            outputs = _rows("predictions", "next_states")
            graph("predictor.onnx", exportable.predictor, step, _rows("tokens", "states"), outputs)
            graph("joint.onnx", exportable.joint, joined, _rows("encoded", "predictions"), _rows("logits"))
            graph(
                "encoder.onnx", exportable.encoder, [tracing.clips()], clip, {"encoded.alone": {1: "frames"}}
            )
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


def save(model: onnx.ModelProto, path: Path) -> None:
    size = sum(
        math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in model.graph.initializer
    )
    onnx.save_model(model, path, save_as_external_data=size > LARGEST_FILE, location=f"{path.name}.data")


def _rows(*names: str) -> Axes:
    return {name: {0: "batch"} for name in names}


def _cache(name: str, layers: int, time: str) -> Axes:
    return {
        f"{name}.{layer}.{part}": {0: "batch", 2: time}
        for layer in range(layers)
        for part in ("keys", "values")
    }


class _PlainAttention(TorchFunctionMode):
    """The exporter's own attention scales the keys too, which copies a decoder's whole memory twice a step."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        is_attention = func is nn.functional.scaled_dot_product_attention
        return (_attention if is_attention else func)(*args, **kwargs or {})


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    **others: bool,
) -> Tensor:
    if is_causal or any(others.values()):
        return nn.functional.scaled_dot_product_attention(
            query, key, value, attn_mask, is_causal=is_causal, scale=scale, **others
        )
    scores = query * (scale or int(query.shape[-1]) ** -0.5) @ key.transpose(-1, -2)
    if attn_mask is not None:
        is_bias = attn_mask.is_floating_point()
        scores = scores + (attn_mask if is_bias else torch.where(attn_mask, 0.0, torch.finfo().min))
    return scores.softmax(-1) @ value


def converted(
    module: nn.Module, example: Iterable[object], inputs: Axes, outputs: Axes, folder: Path
) -> onnx.ModelProto:
    # The tracing exporter takes a small part of the time of the one built on torch.export, and follows the
    # same traces as TorchScript. It writes a large model's tensors as many files, hence the scratch folder.
    with tempfile.TemporaryDirectory(dir=folder) as scratch, _PlainAttention():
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
