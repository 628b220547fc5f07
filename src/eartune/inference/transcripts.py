"""Recordings to transcripts."""

from collections.abc import Iterator, Sequence
from functools import partial

from eartune.data.example import Example
from eartune.errors import ModelError
from eartune.families.predictor import Predictor
from eartune.inference.predict import decode_recordings, require_usable
from eartune.inference.recordings import Recording
from eartune.longform.captions import cues_of
from eartune.longform.joining import Part, join
from eartune.options import DecodeOptions
from eartune.progress import warn
from eartune.results.transcribe import Segment, TimedWord, Transcript


def transcripts_of(
    predictor: Predictor, recordings: Sequence[Recording], options: DecodeOptions
) -> Iterator[Transcript]:
    """Each as soon as it is done. An unreadable recording is an error if alone, and reported among others."""
    if predictor.traits.modality != "speech":
        raise ModelError("This model labels text and cannot hear. Use `classify`, or name a speech model.")
    options.require_applicable(predictor.traits, "transcribe")
    examples = [Example(audio=recording.clip, file=recording.name) for recording in recordings]
    require_usable(predictor, examples, options)
    for recording, decoded in zip(recordings, decode_recordings(predictor, examples, options), strict=True):
        if decoded.error is None:
            yield _transcript(recording.name, decoded.parts, options.words)
        elif len(recordings) == 1:
            raise decoded.error
        else:
            warn(str(decoded.error))
            yield Transcript(recording.name, error=str(decoded.error))


def _transcript(name: str, parts: list[Part], timed: bool) -> Transcript:
    if stopped := [f"{part.start:.0f} to {part.end:.0f} s" for part in parts if part.prediction.stopped]:
        places = ", ".join(stopped[:3]) + (f" and {len(stopped) - 3} more places" if stopped[3:] else "")
        warn(f"{name}: the model looped or ran on and was stopped, so words may be missing in {places}.")
    whole = join(parts)
    return Transcript(
        name,
        whole.text,
        segments=tuple(
            Segment(round(part.start, 3), round(part.end, 3), part.prediction.text)
            for part in parts
            if part.prediction.text.strip()
        ),
        words=tuple(
            TimedWord(round(word.start, 3), round(word.end, 3), word.word, round(word.confidence, 4))
            for word in whole.words
            if word.start is not None and word.end is not None
        )
        if timed
        else None,
        language=whole.language,
        _cues=partial(cues_of, parts),
    )
