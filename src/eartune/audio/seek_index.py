"""An index for formats that are bare runs of frames, in which FFmpeg seeks by reading from the start.

Without it, the segments of one long MP3 would take time with the square of its length.
"""

import threading
from array import array
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable

from eartune.options import Seconds

SPACING: Seconds = 4.0  # an hour of audio then takes 14 kB
MAX_FILES = 16_384


class Landmarks:
    def __init__(self) -> None:
        self._times, self._offsets = array("d"), array("q")
        self._lock = threading.Lock()
        self._is_surveyed = False

    def before(
        self, time: Seconds, survey: Callable[[], Iterable[tuple[Seconds, int]]]
    ) -> tuple[Seconds, int] | None:
        """The time and byte offset of a frame shortly before `time`. `survey` lists all, and is called once."""
        with self._lock:
            if not self._is_surveyed:
                times, offsets = array("d"), array("q")
                for frame_time, offset in survey():
                    if not times or frame_time >= times[-1] + SPACING:
                        times.append(frame_time)
                        offsets.append(offset)
                self._times, self._offsets, self._is_surveyed = times, offsets, True
        place = bisect_right(self._times, time) - 1
        return (self._times[place], self._offsets[place]) if place >= 0 else None


_recent: OrderedDict[Hashable, Landmarks] = OrderedDict()
_recent_lock = threading.Lock()


def landmarks_of(file: Hashable) -> Landmarks:
    """The same object for the same file, on every thread."""
    with _recent_lock:
        landmarks = _recent.setdefault(file, Landmarks())
        _recent.move_to_end(file)
        if len(_recent) > MAX_FILES:
            _recent.popitem(last=False)
        return landmarks
