"""The graphs, the table of tokens, and the call that loads them."""

import json
from pathlib import Path

from eartune.families.exportable import SpectrogramToText, Transduce, WhisperCheckpoint
from eartune.runtimes.sherpa_onnx import parakeet, tokens, whisper
from eartune.runtimes.sherpa_onnx.client import SETTINGS_FILE
from eartune.runtimes.tracing import tracing


def write(exportable: WhisperCheckpoint | SpectrogramToText | Transduce, folder: Path, int8: bool) -> None:
    with tracing():
        if isinstance(exportable, WhisperCheckpoint):
            settings = whisper.write(exportable, folder, int8)
        elif isinstance(exportable, Transduce):
            settings = parakeet.write_transducer(exportable, folder, int8)
        else:
            settings = parakeet.write_ctc(exportable, folder, int8)
    exportable.spelling.write(folder)
    tokens.write(folder, exportable.spelling, vars(exportable.rules).get("blank"))
    settings["files"]["tokens"] = tokens.FILE_NAME
    (folder / SETTINGS_FILE).write_text(json.dumps(settings), encoding="utf-8")
