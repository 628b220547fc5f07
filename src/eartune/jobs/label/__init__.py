"""Untranscribed recordings to model-labelled training rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from eartune.audio.channels import channel_choice
from eartune.errors import ModelError, OptionError
from eartune.inference.ahead import one_ahead
from eartune.inference.model import Model
from eartune.jobs.label.doubts import Row, judge
from eartune.jobs.label.journal import JOURNALS
from eartune.jobs.label.listener import Listener
from eartune.jobs.label.sources import by_address
from eartune.jobs.label.stretches import Cutter
from eartune.jobs.label.tables import require_own, write_rows
from eartune.jobs.row_tables import MANIFEST, REVIEW
from eartune.longform.utterances import LONGEST_ROW
from eartune.options import PathLike, Seconds, takes_options
from eartune.options.labelling import LabelOptions
from eartune.paths import expanded
from eartune.progress import note, task, warn
from eartune.report.wording import count, duration, listed
from eartune.results.label import Labelling
from eartune.writing.atomic import explained_write
from eartune.writing.output import Output

# Of audio between two entries in the journal, which is the most that a kill loses.
CPU_POOL: Seconds = 120.0
GPU_POOL: Seconds = 1800.0
# The second model is told what is spoken, and nothing of what to expect: its opinion must be its own.
_FOR_SECOND = ("language", "task", "batch_size", "device", "precision", "trust_remote_code")


@takes_options("label")
def label(
    model: PathLike | Model, audio: object, *, second: PathLike | Model | None = None, **keywords: Any
) -> Labelling:
    """Write the rows that can be trusted into `out/manifest.csv`, and the rest into `out/doubtful.csv`.

    `audio` is a file of any length, a folder, a table that names files, or a list of them. After a kill, the
    same call goes on.
    """
    own, channel = LabelOptions.from_keywords(keywords), channel_choice(keywords.get("channel"))
    folder = expanded(own.out)
    recordings = by_address(audio, folder)
    require_own(folder)
    cutter = Cutter([*recordings.values()], channel, min(own.max_seconds, LONGEST_ROW))
    first = Listener(model, keywords, cutter.lengths, folder)
    other = None if second is None else _second_listener(second, first, keywords, cutter.lengths, folder)
    with _owned(folder):
        rows = [row for row in _heard(cutter, first, other) if row.stretch.recording not in cutter.errors]
        _tell_of_recordings(cutter, rows)
        thresholds = judge(rows, own.min_confidence)
        write_rows(folder, rows, [*recordings], first)
    if thresholds and own.min_confidence is None:
        limits = [f"{least:g}" + (f" in {name}" if name else "") for name, least in thresholds.items()]
        note(
            f"Rows needed a confidence of {listed(limits)}. --min-confidence sets another, without decoding again."
        )
    kept, doubted = [row for row in rows if not row.doubt], [row for row in rows if row.doubt]
    seconds, aside = (round(sum(row.stretch.seconds for row in some), 3) for some in (kept, doubted))
    if seconds < aside / 2 and own.min_confidence is None:
        warn(
            f"Only {duration(seconds)} of {duration(seconds + aside)} were kept; {folder / REVIEW} says why. "
            "Check that the model knows this language, or use a larger one."
        )
    return Labelling(
        folder / MANIFEST,
        len(kept),
        seconds,
        len(doubted),
        aside,
        folder / REVIEW,
        dict(Counter(row.doubt for row in doubted).most_common()),
        tuple(cutter.recordings[place].name for place in cutter.errors),
    )


def _second_listener(
    model: PathLike | Model,
    first: Listener,
    keywords: Mapping[str, Any],
    lengths: Sequence[Seconds | None],
    folder: Path,
) -> Listener:
    told = {name: keywords[name] for name in _FOR_SECOND if name in keywords}
    try:
        second = Listener(model, told | ({"task": "translate"} if first.translates else {}), lengths, folder)
    except (OptionError, ModelError) as error:
        raise type(error)(f"--second: {error}") from error
    if second.name == first.name:
        raise OptionError(f"--second is {second.name} again, which agrees with itself. Name another model.")
    return second


@contextmanager
def _owned(folder: Path) -> Iterator[None]:
    Output(folder, "label").check()
    with explained_write(folder / JOURNALS):
        (folder / JOURNALS).mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / JOURNALS / "lock", timeout=0):
            yield
    except Timeout:
        raise OptionError(
            f"Another process is labelling into {folder}. Wait for it, or use another --out."
        ) from None
    except KeyboardInterrupt:
        note("Stopped. What was heard is saved, and the same command goes on from there.")
        raise


def _heard(cutter: Cutter, first: Listener, second: Listener | None) -> list[Row]:
    rows: list[Row] = []
    done: Seconds = 0.0
    with task("Seconds labelled", cutter.seconds) as advance:
        for sounds in one_ahead(cutter.pools(GPU_POOL if first.predictor.on_gpu else CPU_POOL)):
            heard = first.hear(sounds)
            if second is None and any(each.text and each.confidence is None for each in heard):
                raise ModelError(
                    f"{first.name} gives no confidences, so its rows cannot be judged. Use the model that it "
                    "was exported from, or add --second."
                )
            opinions = [None] * len(sounds) if second is None else second.hear(sounds)
            rows += map(Row, (sound.stretch for sound in sounds), heard, opinions)
            reached = max(done, cutter.reached(sounds[-1].stretch))
            advance(reached - done, count(len(rows), "row"))
            done = reached
    if first.reused:
        note(f"{first.reused:,} of {count(len(rows), 'row')} were heard earlier, and were not decoded again.")
    return rows


def _tell_of_recordings(cutter: Cutter, rows: Sequence[Row]) -> None:
    """Of those that gave no row. With nothing but errors, the earlier tables stay as they are."""
    errors = [*cutter.errors.values()]
    last = errors.pop() if len(errors) == len(cutter.recordings) else None
    for error in errors:
        warn(str(error))
    if last:
        raise last
    accounted = {row.stretch.recording for row in rows} | cutter.errors.keys()
    if silent := [each.name for place, each in enumerate(cutter.recordings) if place not in accounted]:
        note(f"No speech was found in {listed(silent)}.")
