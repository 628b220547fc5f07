"""Parakeet's graphs, with the inputs, outputs and metadata of NeMo's, which sherpa-onnx was written for."""

from functools import partial
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from eartune.errors import ModelError
from eartune.families.exportable import SpectrogramToText, Transduce
from eartune.runtimes import tracing
from eartune.runtimes.onnx.batching import loop_over_rows
from eartune.runtimes.sherpa_onnx.graphs import write_graph

STEP_SAMPLES = 160  # between two of sherpa-onnx's features


def write_ctc(exportable: SpectrogramToText, folder: Path, int8: bool) -> dict[str, Any]:
    metadata = {"model_type": "EncDecCTCModelBPE", "vocab_size": len(exportable.spelling.pieces)}
    bins = _write_encoder(exportable, folder / "model.onnx", int8, metadata)
    return {
        "factory": "from_nemo_ctc",
        "files": {"model": "model.onnx"},
        "keywords": {"feature_dim": bins},
        "stream": {},
    }


def write_transducer(exportable: Transduce, folder: Path, int8: bool) -> dict[str, Any]:
    rules = exportable.rules
    if rules.blank != len(exportable.spelling.pieces) - 1 or rules.durations != [
        *range(len(rules.durations))
    ]:
        raise ModelError(
            "sherpa-onnx needs a transducer whose blank is its last token, and whose durations count up from 0. "
            "Use --format onnx."
        )
    (tokens, states), joined = tracing.transducer_inputs(exportable)
    example = [tokens[:, None].int(), torch.ones_like(tokens).int(), *states[None].chunk(2, 2)]
    rows, halves = {0: "batch"}, {1: "batch"}
    inputs = {"targets": rows, "target_length": rows, "states.0": halves, "states.1": halves}
    outputs = {"outputs": rows, "lengths": rows, "next_states.0": halves, "next_states.1": halves}
    write_graph(folder / "decoder.onnx", _Decoder(exportable.predictor), example, inputs, outputs, int8)

    inputs, example = {"encoder_outputs": rows, "decoder_outputs": rows}, [part[..., None] for part in joined]
    write_graph(folder / "joiner.onnx", _Joiner(exportable.joint), example, inputs, {"outputs": rows}, int8)

    metadata = {
        "model_type": "EncDecRNNTBPEModel",
        "vocab_size": rules.blank,
        "pred_rnn_layers": 1,  # it only sizes the two states by these
        "pred_hidden": rules.state_width // 2,
        "url": "tdt" if rules.durations else "rnnt",  # where every version looks for the kind
    }
    _write_encoder(exportable, folder / "encoder.onnx", int8, metadata)
    return {
        "factory": "from_transducer",
        "files": {part: f"{part}.onnx" for part in ("encoder", "decoder", "joiner")},
        "keywords": {"model_type": "nemo_transducer"},
        "stream": {},
    }


def _write_encoder(
    exportable: SpectrogramToText | Transduce, path: Path, int8: bool, metadata: dict[str, object]
) -> int:
    """Gives the number of mel bins."""
    features, factor = exportable.spectrogram(tracing.clips()), exportable.rules.frame_samples // STEP_SAMPLES
    bins = features.shape[2]
    write_graph(
        path,
        exportable.after_spectrogram,
        [features],
        {"clip": {1: "steps"}},
        {"outputs.alone": {1: "frames"}},
        int8,
        {**metadata, "feat_dim": bins, "subsampling_factor": factor, "normalize_type": "per_feature"},
        partial(_batched, factor=factor, bins=bins, frames_last=isinstance(exportable, Transduce)),
    )
    return int(bins)


def _batched(model: onnx.ModelProto, factor: int, bins: int, frames_last: bool) -> None:
    """From one clip's (1, steps, bins) to a padded batch's (batch, bins, steps) and lengths; in place."""
    loop_over_rows(model, factor)
    graph = model.graph
    graph.node.insert(0, helper.make_node("Transpose", ["audio_signal"], ["samples"], perm=[0, 2, 1]))
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info("audio_signal", TensorProto.FLOAT, ["batch", bins, "steps"])
    )
    if frames_last:
        graph.node.append(helper.make_node("Transpose", ["outputs"], ["encoded"], perm=[0, 2, 1]))
        graph.output[0].CopyFrom(
            helper.make_tensor_value_info("encoded", TensorProto.FLOAT, ["batch", "width", "frames"])
        )


class _Decoder(nn.Module):
    def __init__(self, predictor: nn.Module) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, tokens: Tensor, lengths: Tensor, first: Tensor, second: Tensor) -> list[Tensor]:
        predictions, states = self.predictor(tokens[:, 0].long(), torch.cat([first[0], second[0]], 1))
        half = int(first.shape[2])
        return [predictions[..., None], lengths.abs(), states[None, :, :half], states[None, :, half:]]


class _Joiner(nn.Module):
    def __init__(self, joint: nn.Module) -> None:
        super().__init__()
        self.joint = joint

    def forward(self, frames: Tensor, predictions: Tensor) -> Tensor:
        return self.joint(frames[..., 0], predictions[..., 0])[:, None, None]
