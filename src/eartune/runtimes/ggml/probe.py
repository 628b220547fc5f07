"""whisper.cpp's logits beside the source's, along a row's own text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from eartune.errors import ModelError
from eartune.families.exportable import WhisperCheckpoint
from eartune.families.predictor import Input
from eartune.runtimes.ggml.context import Context
from eartune.runtimes.ggml.write import FILE_NAME
from eartune.runtimes.probing import Logits, padded_to_window, steps_along, tokens_of

TOLERANCE = 0.03  # of the logits' spread, in float16


def logits(exportable: WhisperCheckpoint, folder: Path, inputs: Sequence[Input]) -> Iterator[Logits]:
    """The bindings give only the first logit of a step, so each row is that one logit over all its steps."""
    context = Context(folder / FILE_NAME)
    library, handle = context.library, context.handle
    for token, piece in enumerate(exportable.spelling.pieces[: exportable.rules.end]):
        if library.whisper_token_to_bytes(handle, token) != piece.partition(b"\0")[0]:
            raise ModelError(f"whisper.cpp spells token {token} otherwise than the tokenizer does.")
    for item in inputs:
        window, tokens = padded_to_window(exportable, item), tokens_of(exportable, item)
        context.take(window[0].numpy(), window.shape[1] // exportable.rules.frame_samples)
        library.whisper_encode(handle, 0, context.threads)
        found = []
        for seen, token in enumerate(tokens):
            library.whisper_decode(handle, token, 1, seen, context.threads)
            found.append(library.whisper_get_logits(handle))
        expected = steps_along(exportable, exportable.spectrogram(window), torch.tensor([tokens]).split(1, 1))
        yield expected[:, 0].numpy(), np.array(found, np.float32)
