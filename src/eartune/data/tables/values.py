"""One cell as text, a label or token ids, whatever library it came from."""

import datetime
import os
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import TypeGuard

import numpy as np
from numpy.typing import NDArray

from eartune.audio.shapes import to_numpy
from eartune.data.example import Label
from eartune.data.tables.table import shown
from eartune.data.textfile import MAX_LINE_CHARACTERS
from eartune.errors import RowError

IGNORED_ID = -100  # transformers' label for padding


class SpeltFloat(float):
    """A JSON number that remembers its spelling, so that the transcript 1.50 stays that text."""

    __slots__ = ("spelling",)

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return False
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else is_missing(value)


def is_array(value: object) -> TypeGuard[Collection[object]]:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def scalar(value: object) -> object:
    """A Python value for a NumPy or torch one, or for a list of one."""
    if hasattr(value, "item") and all(size == 1 for size in getattr(value, "shape", (0,))):
        return value.item()
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def as_text(value: object, what: str = "text") -> str | None:
    """None for a missing value. Numbers are spelt as a spreadsheet shows them."""
    if type(value) is not str:
        value = scalar(value)
        if is_missing(value):
            return None
        value = _spelt(value, what)
    if len(value) > MAX_LINE_CHARACTERS:
        message = f"The {what} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
        raise RowError("bad_value", message, "Split it over several rows.")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            message = f"The {what} {shown(value)} holds half of a character."
            raise RowError("bad_value", message, "Write the row again as UTF-8.") from None
    return value.strip().rstrip("\0")  # fixed-width exports pad with zeros


def composed(text: str) -> str:
    """One spelling for what looks the same: macOS writes accents apart, and web pages hold no-break spaces."""
    if text.isascii():
        return text
    joined = unicodedata.normalize("NFC", text)
    # NFC also takes some Indic letters apart, and those are better left as they were typed.
    return (joined if len(joined) < len(text) else text).replace("\xa0", " ")


def _spelt(value: object, what: str) -> str:
    if isinstance(value, SpeltFloat):
        return value.spelling
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, str | int | Decimal | os.PathLike | datetime.date | datetime.time):
        return str(value)
    raise RowError("bad_value", f"The {what} is a {type(value).__name__}, not text.", "Make it a string.")


def as_label(value: object, names: Sequence[str] | None = None) -> Label | None:
    value = scalar(value)
    if is_blank(value):
        return None
    if isinstance(value, float) and value.is_integer():  # pandas and spreadsheets turn 1 into 1.0
        value = int(value)
    if isinstance(value, float) or is_array(value):
        raise RowError("bad_label", f"The label {shown(value)} is not one class.", "Give a name or a number.")
    if isinstance(value, bool) or not isinstance(value, int):
        return composed(as_text(value, "label") or "") or None
    if names is None:
        return value
    if value >= len(names):
        raise RowError("bad_label", f"The label is {value}, and only {len(names)} classes have names.")
    return names[value] if value >= 0 else None  # `datasets` marks unlabelled rows with -1


def as_vector(value: object, what: str) -> NDArray[np.number]:
    """(T,) from (T,) or (1, T)."""
    try:
        array = to_numpy(value)
    except (ValueError, TypeError, OverflowError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise RowError("bad_value", f"`{what}` is not an array of numbers.")
    if any(size != 1 for size in array.shape[:-1]):
        message = f"`{what}` has the shape {array.shape}, which looks like a batch."
        raise RowError("bad_shape", message, "Give each row one example, shaped (T,) or (1, T).")
    return array.reshape(-1)


def unpadded(values: NDArray[np.number], mask: object) -> NDArray[np.number]:
    """Without the positions that a mask of the same length leaves out."""
    if not is_array(mask):
        return values
    kept = as_vector(mask, "attention_mask")
    return values[kept != 0] if len(kept) == len(values) else values


def as_token_ids(value: object, mask: object = None) -> tuple[int, ...]:
    if isinstance(value, Mapping):  # a tokenizer's whole output
        mask, value = value.get("attention_mask"), value.get("input_ids")
    ids = unpadded(as_vector(value, "labels"), mask)
    ids = ids[ids != IGNORED_ID]
    if not np.all((ids >= 0) & (ids < 2**31) & (ids == np.floor(ids))):
        raise RowError(
            "bad_label", "`labels` holds numbers that are not token ids.", "Give the text instead."
        )
    return tuple(map(int, ids.tolist()))
