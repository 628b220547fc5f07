"""Transcribe audio files with the model beside this script: python run.py AUDIO..."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import sherpa_onnx
import soundfile
import soxr

RATE = 16_000
LONGEST = 29 * RATE  # samples that are heard at once
SHORTEST = RATE // 10  # fewer can leave a graph without a frame
PAUSE = RATE // 4
HALF_STEP = 80  # samples by which sherpa-onnx's frames lie later than Whisper's own


class Model:
    def __init__(self, folder: Path, settings: dict[str, Any], threads: int = 2) -> None:
        self.settings, self.threads = settings, threads
        self.files = {part: str(folder / name) for part, name in settings["files"].items()}
        self.recognizers: dict[str | None, Any] = {}

    def recognizer(self, task: str | None = None) -> Any:
        """Whisper's task is fixed when it is loaded."""
        task = task or self.settings["keywords"].get("task")
        if task not in self.recognizers:
            keywords = self.settings["keywords"] | ({"task": task} if task else {})
            make = getattr(sherpa_onnx.OfflineRecognizer, self.settings["factory"])
            self.recognizers[task] = make(**self.files, **keywords, num_threads=self.threads)
        return self.recognizers[task]

    def recognize(self, samples: np.ndarray, language: str | None = None, task: str | None = None) -> Any:
        """sherpa-onnx's result for one piece."""
        recognizer = self.recognizer(task)
        stream = recognizer.create_stream()
        for name, value in self.settings["stream"].items():
            stream.set_option(name, str(value))
        if language and language != self.settings["keywords"]["language"]:
            stream.set_option("language", language)
        lead = HALF_STEP if self.settings["factory"] == "from_whisper" else 0
        stream.accept_waveform(RATE, np.pad(samples, (lead, max(0, SHORTEST - len(samples)))))
        recognizer.decode_stream(stream)
        return stream.result

    def transcribe(self, samples: np.ndarray, language: str | None = None, task: str | None = None) -> str:
        """Of float32 samples at 16 kHz, of any length."""
        texts = [self.recognize(piece, language, task).text for piece in pieces_of(samples) if piece.any()]
        return " ".join(" ".join(texts).split())


def pieces_of(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Each is cut at the quietest moment that leaves it over half as long as it may be."""
    while len(samples) > LONGEST:
        first, last = LONGEST // 2, min(LONGEST, len(samples) - 2 * RATE)
        energy = np.cumsum(np.square(samples[first:last], dtype=np.float64))
        cut = first + int((energy[PAUSE:] - energy[:-PAUSE]).argmin()) + PAUSE // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


if __name__ == "__main__":
    folder = Path(__file__).parent
    if not sys.argv[1:]:
        sys.exit(__doc__)
    model = Model(folder, json.loads((folder / "sherpa_onnx.json").read_text(encoding="utf-8")))
    for path in sys.argv[1:]:
        try:
            channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
        except soundfile.SoundFileError as error:
            sys.exit(f"{path}: {error}")
        text = model.transcribe(soxr.resample(channels.mean(axis=1), rate, RATE))
        sys.stdout.buffer.write(f"{text}\n".encode())
