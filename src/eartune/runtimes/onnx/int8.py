"""Eight-bit weights whose results do not depend on the batch.

onnxruntime's usual dynamic quantisation takes one scale for a whole tensor of activations, so a loud clip
coarsens its neighbours. Here each row has a scale of its own.
"""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

DOMAIN = "com.microsoft"
SMALLEST_TABLE = 64  # rows; smaller embedding tables are not worth any error
CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.one": np.float32(1),
    "int8.step": np.float32(1 / 127),
    "int8.least": np.float32(1e-30),  # so that a row of zeros can be divided by its scale
    "int8.zero_point": np.uint8(128),
}


def quantise(model: onnx.ModelProto) -> None:
    """Rewrite, in place, every product with a weight matrix and every look-up in an embedding table."""
    model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    graph = model.graph
    matrices = {
        tensor.name: tensor
        for tensor in graph.initializer
        if tensor.data_type == TensorProto.FLOAT and len(tensor.dims) == 2
    }
    made = {name: numpy_helper.from_array(np.asarray(value), name) for name, value in CONSTANTS.items()}
    quantised: set[str] = set()  # queries, keys and values share their input
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        settings = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        plain = settings.get("alpha", 1) == settings.get("beta", 1) == 1 and not settings.get("transA")
        if node.op_type in ("MatMul", "Gemm") and node.input[1] in matrices and plain:
            if node.input[0] not in quantised:
                quantised.add(node.input[0])
                nodes += _rounded_rows(node.input[0])
            nodes += _product(node, matrices[node.input[1]], bool(settings.get("transB")), made)
        elif (
            node.op_type == "Gather"
            and node.input[0] in matrices
            and not settings.get("axis")
            and matrices[node.input[0]].dims[0] >= SMALLEST_TABLE
        ):
            nodes += _look_up(node, matrices[node.input[0]], made)
        else:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name in matrices.keys() - used:
            del graph.initializer[place]
    graph.initializer.extend(tensor for name, tensor in made.items() if name in used)


def _rounded_rows(name: str) -> list[onnx.NodeProto]:
    """From activations to `NAME.uint8` and `NAME.scales`."""
    node = helper.make_node
    return [
        node("Abs", [name], [f"{name}.sizes"]),
        node("ReduceMax", [f"{name}.sizes", "int8.last_axis"], [f"{name}.peaks"]),
        node("Max", [f"{name}.peaks", "int8.least"], [f"{name}.ranges"]),
        node("Mul", [f"{name}.ranges", "int8.step"], [f"{name}.scales"]),
        node("Div", [name, f"{name}.scales"], [f"{name}.steps"]),
        node("QuantizeLinear", [f"{name}.steps", "int8.one", "int8.zero_point"], [f"{name}.uint8"]),
    ]


def _product(
    node: onnx.NodeProto, weight: TensorProto, transposed: bool, made: dict[str, TensorProto]
) -> list[onnx.NodeProto]:
    names = [f"{weight.name}.{'rows' if transposed else 'columns'}.{part}" for part in ("int8", "scales")]
    if names[0] not in made:
        rows = numpy_helper.to_array(weight) if transposed else numpy_helper.to_array(weight).T
        # Without VNNI, x86 adds the products of neighbouring weights in 16 bits. Pairs within ±128 cannot overflow.
        pairs = np.add.reduceat(rows, np.arange(0, rows.shape[1], 2), axis=1)
        steps, scales = _rounded(rows, np.concatenate([rows, pairs], 1))
        made[names[0]] = numpy_helper.from_array(np.ascontiguousarray(steps.T), names[0])
        made[names[1]] = numpy_helper.from_array(scales[:, 0], names[1])
    given, result, bias = node.input[0], node.output[0], node.input[2:]
    factors = [f"{given}.uint8", names[0], "int8.one", names[1], "int8.zero_point"]
    product = f"{result}.product" if bias else result
    return [
        helper.make_node("MatMulIntegerToFloat", factors, [f"{result}.unscaled"], domain=DOMAIN),
        helper.make_node("Mul", [f"{result}.unscaled", f"{given}.scales"], [product]),
        *([helper.make_node("Add", [product, *bias], [result])] if bias else []),
    ]


def _look_up(node: onnx.NodeProto, table: TensorProto, made: dict[str, TensorProto]) -> list[onnx.NodeProto]:
    names = [f"{table.name}.table.{part}" for part in ("int8", "scales")]
    if names[0] not in made:
        rows = numpy_helper.to_array(table)
        steps, scales = _rounded(rows, rows)
        made[names[0]] = numpy_helper.from_array(steps, names[0])
        made[names[1]] = numpy_helper.from_array(scales, names[1])
    steps_found, scales_found, widened = (
        f"{node.output[0]}.found.{part}" for part in ("int8", "scales", "float")
    )
    return [
        helper.make_node("Gather", [names[0], node.input[1]], [steps_found]),
        helper.make_node("Gather", [names[1], node.input[1]], [scales_found]),
        helper.make_node("Cast", [steps_found], [widened], to=TensorProto.FLOAT),
        helper.make_node("Mul", [widened, scales_found], node.output),
    ]


def _rounded(
    rows: NDArray[np.float32], bounded: NDArray[np.float32]
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers, and the scale that restores each row: the one that brings its `bounded` within ±127."""
    scales = np.maximum(np.abs(bounded).max(-1, keepdims=True) / 127, np.finfo(np.float32).tiny)
    return np.rint(rows / scales).astype(np.int8), scales.astype(np.float32)
