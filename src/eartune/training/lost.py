"""Recordings that were whole when a run was planned, and can no longer be read."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import astuple

from eartune.audio.clip import FileClip
from eartune.data.audit.measuring import measure_all
from eartune.data.example import Example
from eartune.errors import DataError, RowError
from eartune.families.learner import Item
from eartune.progress import warn
from eartune.training.prefetch import Unreadable
from eartune.training.processes import Processes

# To lose more in one launch is rather a disk that has gone, and the run would end having learnt nothing.
MOST_LOST_SHARE, ALWAYS_ALLOWED = 0.1, 3


class Lost:
    """Under --skip-bad they keep their places in the plan, and are passed over when their turn comes."""

    def __init__(self, processes: Processes, skip_bad: bool, rows: int, known: Iterable[Example]) -> None:
        self.processes, self.skip_bad = processes, skip_bad
        self._clips = {row.audio for row in known if isinstance(row.audio, FileClip)}
        self._most = len(self._clips) + max(ALWAYS_ALLOWED, MOST_LOST_SHARE * rows)

    def count(self) -> int:
        shares = self.processes.gather([astuple(clip) for clip in self._clips])
        return len({tuple(clip) for share in shares for clip in share})

    def loaded(self, futures: Sequence[Future[Item]]) -> list[Item]:
        items = []
        for future in futures:
            try:
                items.append(future.result())
            except Unreadable as error:
                if not self.skip_bad:
                    raise
                self._add(error.example, error.cause)
        return items

    def readable(self, examples: Sequence[Example]) -> list[int]:
        """Their places, the same in every process. The audit's cache makes this a look at each file's time."""

        def find() -> list[int]:
            places = [place for place, row in enumerate(examples) if isinstance(row.audio, FileClip)]
            measures = zip(places, measure_all(examples[place].audio for place in places), strict=True)
            errors = {place: found for place, found in measures if isinstance(found, RowError)}
            for place, error in errors.items():
                self._add(examples[place], error)
            if errors and len(errors) == len(examples):
                raise DataError("So many recordings have gone that none of the rows to score is left.")
            return [*errors]

        lost = set(self.processes.on_main(find)) if self.skip_bad else set()
        return [place for place in range(len(examples)) if place not in lost]

    def _add(self, example: Example, error: DataError) -> None:
        reason = f"{example.where}  {error.message if isinstance(error, RowError) else error}"
        if not isinstance(example.audio, FileClip):
            raise DataError(reason)
        if example.audio in self._clips:
            return
        self._clips.add(example.audio)
        if len(self._clips) > self._most:
            raise DataError(
                f"{reason}\nSo many recordings have gone since this launch that their disk may have."
            )
        warn(f"{reason} The row is skipped.")
