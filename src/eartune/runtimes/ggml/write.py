"""whisper.cpp's model file: sizes, mel filters, the tokens' bytes, then each tensor under OpenAI's name."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eartune.errors import ModelError
from eartune.families.exportable import WhisperCheckpoint

FILE_NAME = "ggml-model.bin"
MAGIC = 0x67676D6C
FLOAT32, FLOAT16, Q8_0 = 0, 1, 8  # a tensor's type
FLOAT16_FILE, Q8_0_FILE = 1, 2007  # the second: version 2 of the quantised layouts, in thousands, and 7
BLOCK = 32  # weights that share one scale

# whisper.cpp reads no special token from the file, and infers their ids from the vocabulary's size.
END_TOKENS = {51_864: 50_256, 51_865: 50_257, 51_866: 50_257}
RENAMED = {  # in this order
    "layers.": "blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def write(exportable: WhisperCheckpoint, folder: Path, int8: bool) -> None:
    _require_stock_shape(exportable)
    config, extractor = exportable.model.config, exportable.processor.feature_extractor
    assert extractor is not None
    filters = np.asarray(extractor.mel_filters, "<f4").T
    encoder = config.max_source_positions, config.d_model, config.encoder_attention_heads
    decoder = config.max_target_positions, config.d_model, config.decoder_attention_heads
    with (folder / FILE_NAME).open("wb") as file:
        file.write(_integers(MAGIC, config.vocab_size, *encoder, config.encoder_layers))
        file.write(_integers(*decoder, config.decoder_layers, len(filters)))
        file.write(_integers(Q8_0_FILE if int8 else FLOAT16_FILE, *filters.shape) + filters.tobytes())
        file.write(_integers(exportable.rules.end))
        for piece in exportable.spelling.pieces[: exportable.rules.end]:
            file.write(_integers(len(piece)) + piece)
        for name, tensor in exportable.model.model.state_dict().items():
            file.write(_tensor(_renamed(name), tensor.numpy(), int8))


def _require_stock_shape(exportable: WhisperCheckpoint) -> None:
    model, config = exportable.model, exportable.model.config
    if END_TOKENS.get(config.vocab_size) != exportable.rules.end:
        fault = (
            f"knows only OpenAI's vocabularies, and this Whisper has another, of {config.vocab_size:,} tokens"
        )
    elif not model.proj_out.weight.equal(model.get_input_embeddings().weight):
        fault = (
            "writes with the token embeddings, and this Whisper's output layer was trained apart from them"
        )
    elif {config.encoder_ffn_dim, config.decoder_ffn_dim} != {4 * config.d_model} or config.d_model % BLOCK:
        fault = "knows only OpenAI's proportions, and this Whisper's layers have other widths"
    else:
        return
    raise ModelError(f"whisper.cpp {fault}. Use --format sherpa-onnx or onnx.")


def _renamed(name: str) -> str:
    for old, new in RENAMED.items():
        name = name.replace(old, new)
    return name


def _tensor(name: str, values: NDArray[np.float32], int8: bool) -> bytes:
    stored: NDArray[Any]
    if values.ndim == 1 or "positional" in name:
        values = values[:, None] if ".conv" in name else values
        kind, stored = FLOAT32, values.astype("<f4")
    elif int8 and values.ndim == 2:
        kind, stored = Q8_0, _blocks(values)
    else:
        kind, stored = FLOAT16, values.astype("<f2")
    return _integers(values.ndim, len(name), kind, *values.shape[::-1]) + name.encode() + stored.tobytes()


def _blocks(values: NDArray[np.float32]) -> NDArray[np.void]:
    rows = values.reshape(-1, BLOCK)
    blocks = np.empty(len(rows), [("scale", "<f2"), ("steps", "i1", BLOCK)])
    blocks["scale"] = np.abs(rows).max(1) / 127
    scales = np.maximum(blocks["scale"], np.finfo(np.float16).smallest_subnormal).astype(np.float32)
    blocks["steps"] = np.rint(rows / scales[:, None]).clip(-127, 127)
    return blocks


def _integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)
