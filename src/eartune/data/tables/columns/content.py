"""What a column holds, judged from its first rows."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from statistics import fmean

from eartune.audio.clip import Clip
from eartune.audio.shapes import SAMPLE_KEYS
from eartune.data.tables import names
from eartune.data.tables.paths import is_audio_name
from eartune.data.tables.table import Row
from eartune.data.tables.times import as_seconds
from eartune.data.tables.values import as_text, as_vector, is_array, is_blank, scalar
from eartune.errors import RowError

FEWEST_ROWS = 8  # from which it says something that they are all alike, or all different
_SHORTEST_AUDIO = 64  # samples; a shorter list of numbers is something else


class Column:
    def __init__(self, name: str, sample: Sequence[Row]) -> None:
        self.name = name
        self.role, self.rank = names.meaning(name)
        self.values = [value for row in sample if not is_blank(value := row.get(name))]

    @cached_property
    def texts(self) -> list[str]:
        """The values as text; none, if they are arrays or recordings."""
        texts = []
        for value in self.values:
            with suppress(RowError):
                if not isinstance(value, bytes) and (text := as_text(value)):
                    texts.append(text)
        return texts if len(texts) > len(self.values) / 2 else []

    @cached_property
    def holds_audio(self) -> bool:
        return sum(map(_looks_like_audio, self.values)) > len(self.values) / 2

    @cached_property
    def holds_strings(self) -> bool:
        return any(isinstance(value, str) for value in self.values)

    @property
    def holds_arrays(self) -> bool:
        return any(is_array(value) or isinstance(value, Mapping) for value in self.values)

    @cached_property
    def integer_array_size(self) -> int | None:
        """The length of the first value, if that is an array of whole numbers."""
        with suppress(RowError):
            if self.values and is_array(self.values[0]):
                vector = as_vector(self.values[0], self.name)
                return len(vector) if vector.dtype.kind in "biu" else None
        return None

    @cached_property
    def numbers(self) -> list[float]:
        """The values as numbers or times; none, unless all of them are."""
        try:
            numbers = [as_seconds(scalar(value), self.name) for value in self.values]
        except RowError:
            return []
        return [number for number in numbers if number is not None]

    @property
    def has_fractions(self) -> bool:
        return not all(number.is_integer() for number in self.numbers)

    @property
    def repeats(self) -> bool:
        return len(set(self.texts)) < len(self.texts)

    @cached_property
    def counts_rows(self) -> bool:
        numbers = self.numbers
        return len(numbers) > 1 and numbers[0] in (0, 1) and all(b == a + 1 for a, b in pairwise(numbers))

    @cached_property
    def identifies_rows(self) -> bool:
        """Whether each row has its own value, of the kind of `utt_0413`."""
        like_ids = all(re.search(r"\d", text) and len(text.split()) == 1 for text in self.texts)
        return bool(self.texts) and like_ids and not self.repeats

    @cached_property
    def words(self) -> float:
        """In a value, on average. Scripts without spaces get a word for every few characters."""
        counts = (
            len(text.split()) + len(re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]", text)) / 3
            for text in self.texts
        )
        return fmean(counts) if self.texts else 0.0

    @property
    def variety(self) -> int:
        """The characters in its distinct values: many for texts, few for labels."""
        return sum(map(len, set(self.texts)))


def has_a_class_per_row(labels: Sequence[object]) -> bool:
    return len(labels) >= FEWEST_ROWS and len(set(labels)) > 0.8 * len(labels)


def _looks_like_audio(value: object) -> bool:
    if isinstance(value, str):
        return is_audio_name(value.strip().strip('"'))
    if isinstance(value, Mapping):
        return any(key in value for key in ("bytes", "path", *SAMPLE_KEYS))
    if isinstance(value, tuple | list):
        return len(value) >= _SHORTEST_AUDIO or any(is_array(v) and _looks_like_audio(v) for v in value[:2])
    if is_array(value) and hasattr(value, "shape") and hasattr(value, "dtype"):
        return max(value.shape) >= _SHORTEST_AUDIO or value.dtype == object or "float" in str(value.dtype)
    in_memory = isinstance(value, bytes | bytearray | os.PathLike | Clip)
    return in_memory or hasattr(value, "get_all_samples") or hasattr(value, "read")
