"""A model that whisper.cpp has loaded, through pywhispercpp's bindings of its C interface."""

import atexit
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from eartune.audio.clip import Samples
from eartune.errors import import_extra

ERROR = 4  # of ggml's log levels
SHORTEST_MS = 100

_errors = threading.local()


def _log(level: int, text: str) -> None:
    if level == ERROR:
        vars(_errors).setdefault("said", []).append(text.strip())


@contextmanager
def _raising_logged() -> Iterator[None]:
    _errors.said = []
    yield
    if _errors.said:
        raise RuntimeError(_errors.said[0])


class Context:
    """It holds one clip at a time, so a thread takes `lock` first."""

    def __init__(self, path: Path) -> None:
        self.library = library = import_extra("_pywhispercpp", "ggml")
        self.lock, self.threads = threading.Lock(), torch.get_num_threads()
        # Only its log says that a file did not load, and using the context then would crash the process.
        library.whisper_log_set(_log)
        atexit.register(library.whisper_log_set, None)
        settings = library.whisper_context_default_params()
        # Its flash attention also attends to spare positions, which hold what is left of a longer window.
        settings.use_gpu = settings.flash_attn = False
        with _raising_logged():
            self.handle = library.whisper_init_from_file_with_params(str(path), settings)
        weakref.finalize(self, library.whisper_free, self.handle)

    def transcribe(self, samples: Samples, beams: int = 1, **settings: Any) -> list[Any]:
        """The data of each token that it wrote, timestamps among them."""
        library, strategies = self.library, self.library.whisper_sampling_strategy
        given = library.whisper_full_default_params(
            strategies.WHISPER_SAMPLING_BEAM_SEARCH if beams > 1 else strategies.WHISPER_SAMPLING_GREEDY
        )
        search = {"greedy": {"best_of": 1}, "beam_search": {"beam_size": beams, "patience": -1.0}}
        for name, value in {"n_threads": self.threads, "print_progress": False, **search, **settings}.items():
            setattr(given, name, value)
        with _raising_logged():
            library.whisper_full(self.handle, given, np.ascontiguousarray(samples, np.float32), len(samples))
        return [
            library.whisper_full_get_token_data(self.handle, segment, place)
            for segment in range(library.whisper_full_n_segments(self.handle))
            for place in range(library.whisper_full_n_tokens(self.handle, segment))
        ]

    def take(self, samples: Samples, frames: int) -> None:
        """Make a clip's features and set its window, which only a transcription can do: here, of nothing."""
        self.transcribe(samples, audio_ctx=frames, duration_ms=SHORTEST_MS, language="en")
