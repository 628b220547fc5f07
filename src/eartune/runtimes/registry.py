"""Which runtime writes and runs each format. A new one is a folder and one line here."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from eartune.errors import EartuneError, ModelError
from eartune.families.exportable import Exportable, OnSpectrogram, WhisperCheckpoint
from eartune.families.predictor import Predictor
from eartune.options import LoadOptions, PathLike
from eartune.paths import expanded
from eartune.runtimes.manifest import read_manifest


@dataclass(frozen=True)
class Runtime:
    package: str
    title: str
    has_int8: bool = True
    needs: tuple[str, ...] = ()  # modules, of the extra that is named as the format is
    takes: type[Exportable] = Exportable  # the kind of graph that it can write
    client: str | None = None  # the library that people run it with, which verification tries too
    # It makes features of its own, and so cannot say just what the source says. A `probe` gets its logits.
    is_approximate: bool = False

    def part(self, name: str) -> ModuleType:
        """Its module `write`, `load`, `client` or `probe`, which is imported only now."""
        return import_module(f"eartune.runtimes.{self.package}.{name}")


RUNTIMES = {
    "torchscript": Runtime("torchscript", "TorchScript", has_int8=False),
    "onnx": Runtime("onnx", "ONNX", needs=("onnx", "onnxruntime")),
    "ctranslate2": Runtime(
        "ctranslate2", "CTranslate2", needs=("ctranslate2",), takes=WhisperCheckpoint, client="faster-whisper"
    ),
    "ggml": Runtime(
        "ggml",
        "GGML",
        needs=("pywhispercpp.model",),
        takes=WhisperCheckpoint,
        client="whisper.cpp",
        is_approximate=True,
    ),
    "sherpa-onnx": Runtime(
        "sherpa_onnx",
        "sherpa-onnx",
        needs=("onnx", "onnxruntime", "sherpa_onnx"),
        takes=OnSpectrogram,
        client="sherpa-onnx",
        is_approximate=True,
    ),
}
# eartune itself runs an export without them.
GUIDE_FILES = ("README.md", "run.py", "faster_whisper.json", "whisper_cpp.json")


def load_export(path: PathLike, options: LoadOptions) -> Predictor | None:
    """The export in this folder, ready to run in its own runtime, or None if the folder is no export."""
    folder = expanded(path)
    manifest = read_manifest(folder)
    if manifest is None:
        return None
    if manifest.format not in RUNTIMES:
        raise ModelError(
            f"{folder} is a {manifest.format} export, which this eartune cannot run. Upgrade it."
        )
    needed = (name for name in manifest.files if name not in GUIDE_FILES)
    if missing := [name for name in needed if not (folder / name).is_file()]:
        raise ModelError(f"The export in {folder} lacks {', '.join(missing)}. Copy the whole folder.")
    try:
        return RUNTIMES[manifest.format].part("load").load(folder, manifest, options)
    except (EartuneError, MemoryError):
        raise
    except Exception as error:  # each runtime has error types of its own for a damaged file
        raise ModelError(
            f"The export in {folder} cannot be loaded: {reason_of(error)}\nExport the model again."
        ) from error


def reason_of(error: Exception) -> str:
    """TorchScript puts a traceback of its own before the reason."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1 if "TorchScript" in lines[0] else 0][:500]
