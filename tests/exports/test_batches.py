"""A result does not depend on its batch, in the graphs themselves and in int8."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import quantize_dynamic
from support.classifier import labelled_texts
from support.ctc import inputs
from support.exports import is_text, predictions
from support.speech import babble

from eartune.data.example import Example
from eartune.families.predictor import Input


def test_a_group_norm_graph_hears_a_short_clip_alike_beside_a_long_one(shelf):
    path = shelf.export("ctc", "onnx") / "model.onnx"
    onnx.checker.check_model(path)
    graph = onnxruntime.InferenceSession(path)
    short, long = babble(1), babble(20, seed=1)
    batch = np.stack([np.pad(short, (0, len(long) - len(short)), constant_values=0.5), long])

    def run(samples, *lengths):
        return graph.run(None, {"samples": samples, "lengths": np.array(lengths)})

    (alone,), _ = run(short[None], len(short))
    together, frames = run(batch, len(short), len(long))
    assert frames.tolist() == [49, 999] and together.shape[:2] == (2, 999)
    np.testing.assert_array_equal(together[0, :49], alone)
    as_if_unpadded, _ = run(batch, len(long), len(long))
    assert not np.allclose(as_if_unpadded[0, :49], alone, atol=0.01)


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("whisper", "onnx"),
        ("whisper-cached", "onnx"),
        ("whisper", "ctranslate2"),
        ("ctc", "onnx"),
        ("parakeet-tdt", "onnx"),
        ("joined-bert", "onnx"),
        ("bert", "onnx"),
    ],
)
def test_int8_gives_the_same_alone_and_among_others(shelf, name, format):
    texts = [Input(Example(text=text), None) for text, _ in labelled_texts(9)]
    given = texts if is_text(name) else inputs((0.6, 0.7, 1.4, 2.2))
    folder = shelf.export(name, format, int8=True)
    together = predictions(folder, given, language="en")
    for item, expected in zip(given, together, strict=True):
        (alone,) = predictions(folder, [item], language="en")
        assert alone.text == expected.text
        np.testing.assert_allclose(alone.logits, expected.logits, atol=1e-5)
    exact = predictions(shelf.source(name), given, language="en")
    assert not np.allclose(together[0].logits, exact[0].logits, atol=1e-5)  # it really is rounded


def test_int8_scales_each_row_by_itself_where_the_usual_quantiser_does_not(shelf, tmp_path):
    quantize_dynamic(shelf.export("distilbert", "onnx") / "model.onnx", tmp_path / "usual.onnx")
    ids = np.random.default_rng(0).integers(5, 60, (8, 12))

    def change_in_first_row(path):
        graph = onnxruntime.InferenceSession(path)
        alone, among = (
            graph.run(None, {"input_ids": rows, "attention_mask": np.ones_like(rows)})[0][0]
            for rows in (ids[:1], ids)
        )
        return np.abs(alone - among).max()

    assert change_in_first_row(shelf.export("distilbert", "onnx", int8=True) / "model.onnx") < 1e-6
    assert change_in_first_row(tmp_path / "usual.onnx") > 1e-4


def test_no_pair_of_int8_weights_can_overflow_a_cpu_without_vnni(shelf):
    graph = onnx.load(shelf.export("distilbert", "onnx", int8=True) / "model.onnx").graph
    names = {node.input[1] for node in graph.node if node.op_type == "MatMulIntegerToFloat"}
    matrices = [
        onnx.numpy_helper.to_array(each).astype(int) for each in graph.initializer if each.name in names
    ]
    largest = max(np.abs(matrix[::2] + matrix[1::2]).max() for matrix in matrices)
    assert largest > 120 and largest * 255 <= np.iinfo(np.int16).max
