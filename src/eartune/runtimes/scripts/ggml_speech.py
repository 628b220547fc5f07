"""Transcribe audio files with the model beside this script: python run.py AUDIO..."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pywhispercpp.model
import soundfile
import soxr

RATE = 16_000


class Model:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.settings = settings
        path = (folder / "ggml-model.bin").resolve(strict=True)  # or it would be taken for a name to download
        self.model = pywhispercpp.model.Model(str(path), print_progress=False)

    def transcribe(self, samples: np.ndarray, language: str | None = None, task: str | None = None) -> str:
        """Of float32 samples at 16 kHz, of any length."""
        if not samples.any():  # given no samples, whisper.cpp hears its last recording again
            return ""
        settings: dict = self.settings | ({"language": language} if language else {})
        settings |= {"translate": task == "translate"} if task else {}
        return " ".join(segment.text for segment in self.model.transcribe(samples, **settings))


if __name__ == "__main__":
    folder = Path(__file__).parent
    if not sys.argv[1:]:
        sys.exit(__doc__)
    model = Model(folder, json.loads((folder / "whisper_cpp.json").read_text(encoding="utf-8")))
    for path in sys.argv[1:]:
        try:
            channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
        except soundfile.SoundFileError as error:
            sys.exit(f"{path}: {error}")
        text = model.transcribe(soxr.resample(channels.mean(axis=1), rate, RATE))
        sys.stdout.buffer.write(f"{' '.join(text.splitlines())}\n".encode())
