"""An index for formats that are bare runs of frames, in which FFmpeg seeks by reading from the start.

Without it, the segments of one long MP3 would take time with the square of its length.
"""

import threading
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache

from eartune.options import Seconds

SPACING: Seconds = 4.0  # an hour of audio then takes 14 kB
MAX_FILES = 16_384


class SeekIndex:
    def __init__(self) -> None:
        self._times, self._offsets = array("d"), array("q")
        self._lock = threading.Lock()

    def before(
        self, time: Seconds, packets: Callable[[], Iterable[tuple[Seconds, int]]]
    ) -> tuple[Seconds, int] | None:
        """The time and byte offset of a frame shortly before `time`. `packets` lists all, and is called once."""
        with self._lock:
            if not self._times:
                times, offsets = array("d"), array("q")
                for frame_time, offset in packets():
                    if not times or frame_time >= times[-1] + SPACING:
                        times.append(frame_time)
                        offsets.append(offset)
                self._times, self._offsets = times, offsets
        place = bisect_right(self._times, time) - 1
        return (self._times[place], self._offsets[place]) if place >= 0 else None


@lru_cache(MAX_FILES)
def index_of(path: str, size: int, changed: int) -> SeekIndex:
    """Shared by all threads, until the file changes."""
    return SeekIndex()
