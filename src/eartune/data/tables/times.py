"""Times as people and spreadsheets write them."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal

from eartune.data.tables.table import shown
from eartune.data.tables.values import is_blank, scalar
from eartune.errors import RowError
from eartune.options import Seconds

_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,5}):(\d{1,2}(?:[.,]\d+)?)")
_WITH_UNIT = re.compile(r"(.*\d)\s*(ms|s|secs?|seconds?)\.?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3})")
_NO_VALUE = frozenset(("na", "n/a", "#n/a", "nan", "none", "null", "-"))


def as_seconds(value: object, what: str, scale: float = 1.0, decimal_point: bool = False) -> Seconds | None:
    """`scale` is the column's unit; `decimal_point` says that its commas group thousands."""
    try:
        seconds = _parse(value if isinstance(value, str | float) else scalar(value), scale, decimal_point)
        if seconds is None or math.isfinite(seconds):
            return seconds
    except (ValueError, OverflowError):
        pass
    fix = "Write it in seconds (62.5) or as a clock does (0:01:02.5)."
    raise RowError("bad_time", f"The {what} {shown(value)} is not a time.", fix)


def _parse(value: object, scale: float, decimal_point: bool) -> Seconds | None:
    if is_blank(value):
        return None
    if isinstance(value, str):
        return _from_text(value.strip(), scale, decimal_point)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return _scaled(float(value), scale)
    raise ValueError


def _from_text(text: str, scale: float, decimal_point: bool) -> Seconds | None:
    if len(text) > 40 or "_" in text:
        raise ValueError
    if text.lower() in _NO_VALUE:
        return None
    try:
        return _scaled(float(text), scale)
    except ValueError:
        text = unicodedata.normalize("NFKC", text)
    if clock := _CLOCK.fullmatch(text):
        return round(int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")), 9)
    if with_unit := _WITH_UNIT.fullmatch(text):
        text, scale = with_unit[1], 0.001 if with_unit[2].lower() == "ms" else 1.0
    text = _GROUPING.sub("", text)
    if text.rfind(".") > text.rfind(",") or (_THOUSANDS.fullmatch(text) and (decimal_point or scale < 1)):
        return _scaled(float(text.replace(",", "")), scale)
    return _scaled(float(text.replace(".", "").replace(",", ".")), scale)


def _scaled(number: float, scale: float) -> Seconds:
    return number if scale == 1 else round(number * scale, 9)
