"""Recordings to transcripts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, islice

from eartune.audio.channels import ChannelChoice, channels_differ, chosen_channels
from eartune.audio.clip import Clip, DeferredClip, fetched
from eartune.data.example import Example
from eartune.errors import DataError, ModelError
from eartune.families.predictor import Predictor
from eartune.inference.predict import decode_recordings, require_usable
from eartune.inference.recordings import Recording
from eartune.longform.captions import cues_of
from eartune.longform.dialogue import dialogue_of
from eartune.longform.joining import Part, join
from eartune.longform.leaks import without_leaks
from eartune.options import DecodeOptions
from eartune.progress import note, warn
from eartune.results.transcribe import Segment, TimedWord, Transcript


def transcripts_of(
    predictor: Predictor,
    recordings: Sequence[Recording],
    options: DecodeOptions,
    channel: ChannelChoice = None,
    heard: Callable[[Part], None] | None = None,
) -> Iterator[Transcript]:
    """Each as soon as it is done. An unreadable recording is an error if alone, and reported among others.

    `heard` is given each part sooner still; with each channel apart, one side's parts and then the next's.
    """
    if predictor.traits.modality != "speech":
        raise ModelError("This model labels text and cannot hear. Use `classify`, or name a speech model.")
    options.require_applicable(predictor.traits, "transcribe")
    sides = [_sides(recording, channel) for recording in recordings]
    examples = [
        Example(audio=clip, file=recording.name)
        for recording, clips in zip(recordings, sides, strict=True)
        for clip in clips
    ]
    require_usable(predictor, examples, options)
    is_dialogue = channel == "each"
    is_noted = channel is not None or heard is not None  # a server's callers would not see the note
    decoding = replace(options, words=True) if is_dialogue and predictor.traits.times_words else options
    apart = dict(side for clips in sides for side in without_leaks(clips).items()) if is_dialogue else None
    results = decode_recordings(predictor, examples, decoding, apart, heard)
    for recording, clips in zip(recordings, sides, strict=True):
        decoded = list(islice(results, len(clips)))
        if error := next((side.error for side in decoded if side.error), None):
            if len(recordings) == 1:
                raise error
            warn(str(error))
            yield Transcript(recording.name, error=str(error))
            continue
        if not is_noted and (is_noted := channels_differ(recording.clip)):
            note(
                f"{recording.name} has clearly different channels, which were mixed. --channel each hears "
                "them apart and gives a dialogue; --channel 0 hears only the first."
            )
        parts = {
            clip.channel if is_dialogue else None: side.parts
            for clip, side in zip(clips, decoded, strict=True)
        }
        if sum(map(bool, parts.values())) > 1 and not channels_differ(recording.clip):
            warn(f"{recording.name}: the channels sound alike, so words may come twice. Leave out --channel.")
        yield transcript_of(recording.name, parts, options.words)
    next(results, None)  # lets it end its progress bar and its threads


def transcript_of(name: str, sides: Mapping[int | None, Sequence[Part]], timed: bool) -> Transcript:
    """`sides` has each channel's parts for a dialogue, and otherwise all the parts under None."""
    every = [part for side in sides.values() for part in side]
    if stopped := [f"{part.start:.0f} to {part.end:.0f} s" for part in every if part.prediction.stopped]:
        places = ", ".join(stopped[:3]) + (f" and {len(stopped) - 3} more places" if stopped[3:] else "")
        warn(f"{name}: the model looped or ran on and was stopped, so words may be missing in {places}.")
    parts = every if None in sides else dialogue_of(sides)
    turns = [join(list(turn)).text for _, turn in groupby(parts, key=lambda part: part.channel)]
    words = [
        TimedWord(
            round(word.start, 3), round(word.end, 3), word.word, round(word.confidence, 4), part.channel
        )
        for part in parts
        for word in part.prediction.words
        if word.start is not None and word.end is not None
    ]
    if None not in sides:
        words.sort(key=lambda word: word.start)
    return Transcript(
        name,
        "\n".join(turn if None in sides else " ".join(turn.split()) for turn in turns),
        segments=tuple(
            Segment(round(part.start, 3), round(part.end, 3), part.prediction.text, part.channel)
            for part in parts
            if part.prediction.text.strip()
        ),
        words=tuple(words) if timed else None,
        language=join(every).language,
        _cues=partial(cues_of, parts),
    )


def _sides(recording: Recording, channel: ChannelChoice) -> list[Clip]:
    try:
        return chosen_channels(recording.clip, channel)
    except DataError:
        # It fails again in its turn, and so does not stop the others.
        return [DeferredClip(lambda: fetched(chosen_channels(recording.clip, channel)[0]), recording.name)]
