"""Audio of any length to text or subtitles."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from eartune.audio.channels import channel_choice
from eartune.audio.clip import FileClip
from eartune.errors import OptionError
from eartune.inference.load import load_predictor
from eartune.inference.model import Model
from eartune.inference.recordings import Recording, is_several, recordings_of
from eartune.inference.steering import decode_options
from eartune.inference.transcripts import transcripts_of
from eartune.options import LoadOptions, PathLike, takes_options
from eartune.options.commands import TranscribeOptions
from eartune.paths import expanded, is_folder
from eartune.progress import note
from eartune.results.transcribe import Transcript, TranscriptStream
from eartune.writing.output import Output


@overload
def transcribe(
    model: PathLike | Model, audio: object, *, stream: Literal[True], **keywords: Any
) -> TranscriptStream: ...
@overload
def transcribe(
    model: PathLike | Model, audio: list[Any] | Iterator[object], **keywords: Any
) -> list[Transcript]: ...
@overload
def transcribe(model: PathLike | Model, audio: object, **keywords: Any) -> Transcript: ...
@takes_options("transcribe")
def transcribe(
    model: PathLike | Model,
    audio: object,
    *,
    sampling_rate: int | None = None,
    stream: bool = False,
    **keywords: Any,
) -> Transcript | list[Transcript] | TranscriptStream:
    """A `Transcript` for one recording; for several or a folder, a list in their order.

    With `out`, each is also written into that folder in `format`. One of several recordings that cannot be
    read has its `error` set, and the others are done. With `stream`, each is given as soon as it is done.
    """
    recordings = recordings_of(audio, sampling_rate)
    transcripts = _each_transcript(model, recordings, keywords)
    if stream:
        return TranscriptStream(len(recordings), transcripts)
    done = list(transcripts)
    return done if is_several(audio) else done[0]


def _each_transcript(
    model: PathLike | Model, recordings: Sequence[Recording], keywords: dict[str, Any]
) -> Iterator[Transcript]:
    own, channel = TranscribeOptions.from_keywords(keywords), channel_choice(keywords.get("channel"))
    paths = [] if own.out is None else _output_paths(recordings, expanded(own.out), own.format)
    predictor = load_predictor(model, LoadOptions.from_keywords(keywords))
    decoding = decode_options(keywords, predictor, "transcribe")
    outputs = {folder: Output(folder, "transcribe") for folder in {path.parent for path in paths}}
    for output in outputs.values():
        output.check()
    if own.format != "txt" and predictor.traits.times_words:
        decoding = replace(decoding, words=True)
    elif own.format != "txt" and predictor.traits.modality == "speech" and not decoding.words:
        note(
            "This model cannot time words, so subtitles are timed by the length of their text between pauses."
        )
    for index, transcript in enumerate(transcripts_of(predictor, recordings, decoding, channel)):
        if paths and transcript.error is None:
            path, text = paths[index], transcript._formatted(own.format)
            outputs[path.parent].write(path.name, text.replace("\n", os.linesep).encode())
            transcript = replace(transcript, path=path)
        yield transcript


def _output_paths(recordings: Sequence[Recording], folder: Path, format: str) -> list[Path]:
    """`call.srt`; where recordings share a stem, `call.wav.srt`; where they share a name, `call.wav-2.srt`."""
    if os.path.lexists(folder) and not is_folder(folder):
        raise OptionError(f"--out is {folder}, which is a file. Name a folder.")
    stems = [str(recording.place.parent / recording.place.stem) for recording in recordings]
    # Some file systems take names that differ in case for the same.
    sharing, taken, paths = Counter(map(str.casefold, stems)), set(), []
    for recording, stem in zip(recordings, stems, strict=True):
        name = base = stem if sharing[stem.casefold()] == 1 else str(recording.place)
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{base}-{number}"
        taken.add(name.casefold())
        path = folder / f"{name}.{format}"
        if is_folder(path):
            raise OptionError(f"{path} is a folder, so the text cannot go there. Choose another --out.")
        clip = recording.clip
        if (
            isinstance(clip, FileClip)
            and path.parent.resolve() == Path(clip.path).parent.resolve()
            and os.path.lexists(path)
        ):
            raise OptionError(
                f"{path} lies beside its recording and may be your own transcript, so it is not overwritten. "
                "Remove it, or name another folder with --out."
            )
        paths.append(path)
    return paths
