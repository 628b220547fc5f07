"""A graph that hears one unpadded clip, made into one that takes a padded batch and its lengths."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TIME_AXIS = -2  # of every output


def loop_over_rows(model: onnx.ModelProto, frame_samples: int) -> None:
    """From `clip` (1, samples) -> `NAME.alone` to `samples`, `lengths` -> each `NAME`, and `frames`; in place."""
    graph, node = model.graph, helper.make_node
    alone = [value.name for value in graph.output]
    names = [name.removesuffix(".alone") for name in alone]
    shapes = [list(value.type.tensor_type.shape.dim) for value in graph.output]
    constants = {"first": [0], "second": [1], "time": [TIME_AXIS], "frame": [frame_samples], "spare": [2]}
    graph.initializer.extend(
        numpy_helper.from_array(np.array(value, np.int64), f"rows.{name}")
        for name, value in constants.items()
    )

    body = [
        node("Identity", ["rows.going"], ["rows.go_on"]),
        node("Unsqueeze", ["rows.index", "rows.first"], ["rows.row"]),
        node("Gather", ["samples", "rows.row"], ["rows.padded"]),
        node("Gather", ["lengths", "rows.row"], ["rows.length"]),
        node("Slice", ["rows.padded", "rows.first", "rows.length", "rows.second"], ["clip"]),
        *graph.node,
        node("Shape", [alone[0]], ["rows.own_frames"], start=TIME_AXIS, end=TIME_AXIS + 1),
        node("Squeeze", ["rows.own_frames", "rows.first"], ["rows.frames"]),
        node("Sub", ["rows.bound", "rows.own_frames"], ["rows.lacking"]),
        node("Concat", ["rows.first", "rows.lacking"], ["rows.margins"], axis=0),
    ]
    for name, own in zip(names, alone, strict=True):
        body += [
            node("Pad", [own, "rows.margins", "", "rows.time"], [f"{name}.padded"]),
            node("Squeeze", [f"{name}.padded", "rows.first"], [f"{name}.row"]),
        ]
    each_row = helper.make_graph(
        body,
        "each_row",
        [_value("rows.index", TensorProto.INT64, []), _value("rows.going", TensorProto.BOOL, [])],
        [
            _value("rows.go_on", TensorProto.BOOL, []),
            _value("rows.frames", TensorProto.INT64, []),
            *(_value(f"{name}.row", TensorProto.FLOAT, None) for name in names),
        ],
    )

    # A loop's outputs must be of one size, so each is padded to more frames than any row can have.
    outer = [
        node("Size", ["lengths"], ["rows.count"]),
        node("Shape", ["samples"], ["rows.width"], start=1, end=2),
        node("Div", ["rows.width", "rows.frame"], ["rows.whole_frames"]),
        node("Add", ["rows.whole_frames", "rows.spare"], ["rows.bound"]),
        node("Loop", ["rows.count", ""], ["frames", *(f"{name}.rows" for name in names)], body=each_row),
        node("ReduceMax", ["frames"], ["rows.longest"], keepdims=1),
        *(
            node("Slice", [f"{name}.rows", "rows.first", "rows.longest", "rows.time"], [name])
            for name in names
        ),
    ]
    outputs = [
        _value(name, TensorProto.FLOAT, ["batch", *(size.dim_value or size.dim_param for size in shape[1:])])
        for name, shape in zip(names, shapes, strict=True)
    ]
    for part in (graph.node, graph.input, graph.output, graph.value_info):
        del part[:]
    graph.node.extend(outer)
    graph.input.extend(
        [
            _value("samples", TensorProto.FLOAT, ["batch", "time"]),
            _value("lengths", TensorProto.INT64, ["batch"]),
        ]
    )
    graph.output.extend([*outputs, _value("frames", TensorProto.INT64, ["batch"])])


def _value(name: str, element: int, shape: list[str | int] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element, shape)
