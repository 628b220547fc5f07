"""`--keep`: recordings cut into clips, of which most are replayed and the rest measure drift."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from eartune.audio.clip import ArrayClip, Clip, FileClip
from eartune.audio.decode import stream
from eartune.data.example import Example
from eartune.errors import DataError
from eartune.families.family import Family
from eartune.jobs.train.scorer import Scorer, assessment
from eartune.jobs.train.starting_model import StartingModel
from eartune.jobs.train.training_data import ScoredSet, TrainingData
from eartune.longform.cutting import cut
from eartune.options import SAMPLING_RATE, DecodeOptions, Seconds, TrainSettings
from eartune.progress import note
from eartune.results.scores import SpeechScores
from eartune.results.train import Kept
from eartune.scoring.style import style_of
from eartune.training.processes import Processes
from eartune.training.sampler import Replay

REPLAYED_SHARE = 0.5  # of an update's own audio, added to it
MOST_REPLAYED: Seconds = 4 * 3600.0  # of all sources together; a longer run goes round them
HELD_SHARE, MOST_HELD = 0.2, 300.0  # of a source's clips, and in seconds
LONGEST_CLIP: Seconds = 30.0

Span = tuple[Seconds, Seconds]  # a clip's start in its file, and its length


@dataclass(frozen=True)
class Keeping:
    replay: Replay
    held: Sequence[ScoredSet]  # of each source, with the starting model's transcripts as their text

    def measure(self, family: Family, scorer: Scorer) -> list[Kept]:
        found = []
        scorer = replace(scorer, options=DecodeOptions(window=scorer.options.window))
        for rows, replayed in zip(self.held, self.replay.sources, strict=True):
            kept = Kept(rows.name, None, len(rows.examples), len(replayed))
            if rows.examples:
                scores = assessment(rows, scorer.decode(family, rows), scorer.rules).scores
                assert isinstance(scores, SpeechScores)
                before = style_of(example.text for example in rows.examples)
                kept = replace(
                    kept,
                    drift=scores.error,
                    metric=scores.metric,
                    words=scores.words,
                    before=before,
                    after=scores.style,
                )
            found.append(kept)
        return found


def plan_keeping(start: StartingModel, data: TrainingData, settings: TrainSettings, steps: int) -> Keeping:
    per_update = settings.batch_seconds or (settings.batch_size or 1) * data.seconds / len(data.examples)
    seconds = REPLAYED_SHARE * per_update / len(data.kept)
    most = MOST_REPLAYED / len(data.kept)
    replayed, held = [], []
    for place, source in enumerate(data.kept):
        rng = np.random.default_rng([settings.seed, place, 2])
        recordings = [source.examples[row] for row in rng.permutation(len(source.examples))]
        clips = _first(_clips(recordings, start, most + MOST_HELD), most + MOST_HELD)
        clips = [clips[row] for row in rng.permutation(len(clips))]
        spared = min(max(1, int(HELD_SHARE * len(clips))), len(clips) - 1)
        own = _first(iter(clips[:spared]), MOST_HELD)
        held.append(ScoredSet(source.name, _transcribed(own, start, f"held {place}"), {}))
        others = _first(iter(clips[len(own) :]), steps * seconds)
        replayed.append(_transcribed(others, start, f"replayed {place}"))
        if not replayed[-1]:
            raise DataError(
                f"--keep {source.name}: the model hears no words in it. Give recordings of speech."
            )
        note(
            f"Keeping {source.name}: {len(replayed[-1]):,} clip(s) are replayed, and "
            f"{len(held[-1].examples):,} held out to measure drift."
        )
    return Keeping(Replay(replayed, seconds), held)


def _first(clips: Iterator[Example], seconds: Seconds) -> list[Example]:
    taken = []
    while seconds > 0 and (clip := next(clips, None)):
        taken.append(clip)
        seconds -= clip.seconds or 0.0
    return taken


def _clips(recordings: Sequence[Example], start: StartingModel, seconds: Seconds) -> Iterator[Example]:
    """At least the first `seconds`. Long files are cut ahead, one by each process."""
    longest = min(start.family.traits.max_seconds, LONGEST_CLIP)

    def is_long(row: Example) -> bool:
        return (row.seconds or 0.0) > longest

    files = (row.audio for row in recordings if is_long(row) and isinstance(row.audio, FileClip))
    ahead: deque[list[Span]] = deque()
    for row in recordings:
        clips: Iterator[tuple[Clip | None, Seconds | None]]
        if row.audio is None or not is_long(row):
            clips = iter([(row.audio, row.seconds)])
        elif isinstance(file := row.audio, FileClip):
            ahead = ahead or deque(_spans(files, start.processes, longest, seconds))
            clips = ((replace(file, start=at, end=at + length), length) for at, length in ahead.popleft())
        else:
            pieces = cut(stream(row.audio), longest)
            clips = ((ArrayClip(piece.samples, SAMPLING_RATE), piece.seconds) for piece in pieces)
        for clip, length in clips:
            yield replace(row, audio=clip, seconds=length)
            seconds -= length or 0.0


def _spans(
    files: Iterator[FileClip], processes: Processes, longest: Seconds, seconds: Seconds
) -> list[list[Span]]:
    """Where the next files are cut, as far as `seconds` of each."""
    own = processes.shard(list(islice(files, processes.size)))

    def find() -> list[Span]:
        spans, left = [], seconds
        for file in own:
            for piece in cut(stream(file), longest):
                spans.append(((file.start or 0.0) + piece.start, piece.seconds))
                if (left := left - piece.seconds) <= 0:
                    break
        return spans

    return processes.on_all(find)


def _transcribed(clips: Sequence[Example], start: StartingModel, name: str) -> list[Example]:
    """Each keeps the language and task that the starting model took it in, whatever the run's are."""
    family = start.family
    rows = (
        replace(clip, text=text, language=clip.language or language, task=clip.task or family.traits.task)
        for clip, (text, language) in zip(clips, start.transcribe(name, clips), strict=True)
        if text
    )
    return [row for row in rows if family.learner.accepts(row, TrainSettings())]
