"""Whatever people hold audio in, as a clip."""

import math
import os
import re
from collections.abc import Mapping
from numbers import Real
from typing import IO, SupportsFloat, TypeGuard, cast

import numpy as np
from numpy.typing import NDArray

from eartune.audio import limits
from eartune.audio.block import mix_down
from eartune.audio.clip import ArrayClip, BytesClip, Clip, FileClip
from eartune.audio.error import AudioError

# (3, N) could as well be three clips. (N, 8) could not be N clips, but (N, 13) could be features.
MAX_LEADING_CHANNELS = 2
MAX_TRAILING_CHANNELS = 8

SAMPLE_KEYS = ("array", "raw", "samples", "waveform")
RATE_KEYS = ("sampling_rate", "sample_rate", "rate", "sr")
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def to_clip(value: object, sampling_rate: object = None) -> Clip:
    """Take a path, a file's bytes, an open file, samples, (samples, rate) or a `datasets` audio dict.

    `sampling_rate` is that of bare samples. An encoded file's header says its own.
    """
    if isinstance(value, Clip):
        return value
    if isinstance(value, str | os.PathLike):
        return _file_clip(os.fsdecode(value))
    if isinstance(value, bytes | bytearray | memoryview):
        return BytesClip(bytes(value))
    if isinstance(value, Mapping):
        return _from_mapping(value, sampling_rate)
    if hasattr(value, "get_all_samples"):  # torchcodec's decoder, as `datasets` may give
        decoded = value.get_all_samples()
        return _array_clip(_as_array(decoded.data).T, decoded.sample_rate)
    if hasattr(value, "read"):
        return _from_open_file(cast(IO[bytes], value))
    if isinstance(value, tuple | list) and len(value) == 2:
        first, second = value
        if _is_number(first) != _is_number(second):
            samples, rate = (second, first) if _is_number(first) else (first, second)
            return to_clip(samples, _agreed(rate, sampling_rate))
    return _array_clip(_as_array(value), sampling_rate)


def _file_clip(path: str) -> FileClip:
    if _ADDRESS.match(path):
        raise AudioError(
            "missing_audio",
            f"{path} is an address, and audio is never fetched.",
            "Download it, and give its path.",
        )
    if not path:
        raise AudioError("missing_audio", "The audio's path is empty.", "Give the path of an audio file.")
    # Symbolic links are left as they are, so that messages name the file as the user does.
    return FileClip(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _from_mapping(value: Mapping[str, object], sampling_rate: object) -> Clip:
    for key in SAMPLE_KEYS:
        if value.get(key) is not None:
            own = next((value[name] for name in RATE_KEYS if value.get(name) is not None), None)
            return _array_clip(_as_array(value[key]), _agreed(own, sampling_rate))
    data, path = value.get("bytes"), value.get("path")
    if isinstance(data, bytes | bytearray | memoryview) and (len(data) or not path):
        return BytesClip(bytes(data), str(path)) if path else BytesClip(bytes(data))
    if isinstance(path, str | os.PathLike):
        return _file_clip(os.fsdecode(path))
    raise AudioError(
        "missing_audio",
        f"The dict with the keys {list(value)} holds no audio.",
        'It needs "array" with "sampling_rate", or "bytes", or "path".',
    )


def _from_open_file(file: IO[bytes]) -> BytesClip:
    try:
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)  # a buffer that was just written stands at its end
        data = file.read()
    except (OSError, ValueError):
        data = None
    if not isinstance(data, bytes):
        raise AudioError("unreadable_audio", "The open file gives no bytes.", 'Open it with the mode "rb".')
    return BytesClip(data, str(getattr(file, "name", "The open file")))


def _is_number(value: object) -> TypeGuard[SupportsFloat]:
    return isinstance(value, Real) or getattr(value, "ndim", None) == 0


def _agreed(own: object, given: object) -> object:
    if own is not None and given is not None and own != given:
        raise AudioError(
            "bad_array",
            f"The audio says that its rate is {own} Hz, and sampling_rate is {given}.",
            "Leave sampling_rate out: it describes the samples, and resampling is eartune's business.",
        )
    return given if own is None else own


def to_numpy(value: object) -> NDArray[np.number]:
    """From an array of any library, or nested lists. Ragged ones are a `ValueError`."""
    if hasattr(value, "detach"):  # a torch tensor, on any device; NumPy has no bfloat16
        tensor = value.detach().cpu()
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    array = np.asarray(value)
    # pandas holds nested lists as arrays of arrays.
    return np.asarray(array.tolist()) if array.dtype == object and array.ndim else array


def _as_array(value: object) -> NDArray[np.number]:
    try:
        array = to_numpy(value)
    except (ValueError, TypeError, RuntimeError):
        raise AudioError(
            "bad_array",
            "The samples do not form one array: they may be several clips.",
            "Give one clip at a time.",
        ) from None
    if array.dtype.kind not in "fiu" or not array.ndim:
        what = f"values of type {array.dtype}" if array.ndim else type(value).__name__
        raise AudioError(
            "bad_array",
            f"Audio cannot be given as {what}.",
            "Give a path, a file's bytes or an array of numbers.",
        )
    return array


def _array_clip(array: NDArray[np.number], rate: object) -> ArrayClip:
    frames = _time_first(array)
    if rate is None:
        raise AudioError(
            "bad_array",
            f"The array of shape {array.shape} has no sampling rate.",
            "Give the rate it was recorded at, as sampling_rate.",
        )
    if isinstance(rate, bool) or not _is_number(rate) or not math.isfinite(rate):
        raise AudioError("bad_array", f"sampling_rate is {rate!r}.", "Give a number in Hz, such as 16000.")
    hertz = round(float(rate))
    limits.require_format(f"The array of shape {array.shape}", hertz, frames.shape[1])
    # Samples that are not finite, or that overflow, are reported when the clip is read.
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = _scaled(frames)
        return ArrayClip(mix_down(scaled), hertz, scaled if scaled.shape[1] > 1 else None)


def _time_first(array: NDArray[np.number]) -> NDArray[np.number]:
    """As (time, channels)."""
    shape = array.shape
    if not array.size:
        return array.reshape(0, 1)
    while array.ndim > 1 and len(array) == 1:
        array = array[0]
    if array.ndim == 1:
        return array[:, None]
    if array.ndim == 2:
        rows, columns = array.shape
        if columns <= min(rows, MAX_TRAILING_CHANNELS):
            return array
        if rows <= MAX_LEADING_CHANNELS:
            return array.T
    raise AudioError(
        "bad_array",
        f"An array of shape {shape} could be a batch of clips.",
        "Give one clip at a time, as (samples,), (samples, channels) or, for stereo, (2, samples).",
    )


def _scaled(frames: NDArray[np.number]) -> NDArray[np.float32]:
    """With full scale at 1."""
    bits = 8 * frames.dtype.itemsize
    floats = frames.astype(np.float32, copy=False)
    if frames.dtype.kind == "u":
        return floats / np.float32(2 ** (bits - 1)) - 1
    if frames.dtype.kind == "i" and bits <= 16:
        return floats / np.float32(2 ** (bits - 1))
    # Lists, wide integers and whole-numbered floats do not say how wide their samples once were.
    peak = max(floats.max(initial=0), -floats.min(initial=0))
    if frames.dtype.kind == "f" and not (1 < peak <= 2**31 and np.array_equal(floats, np.rint(floats))):
        return floats
    return floats / np.float32(next(2.0**width for width in (15, 31, 63) if peak <= 2.0**width))
