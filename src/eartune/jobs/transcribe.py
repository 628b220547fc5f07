"""Audio of any length to text or subtitles."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eartune.audio.clip import FileClip
from eartune.errors import OptionError
from eartune.inference.load import load_predictor
from eartune.inference.model import Model
from eartune.inference.recordings import Recording, is_several, recordings_of
from eartune.inference.transcripts import transcripts_of
from eartune.options import DecodeOptions, LoadOptions, PathLike, require_choice
from eartune.paths import claim, expanded, is_folder
from eartune.progress import note
from eartune.results.transcribe import Transcript

FORMATS = {
    "txt": lambda transcript: transcript.text + "\n",
    "srt": Transcript.to_srt,
    "vtt": Transcript.to_vtt,
}


def transcribe(
    model: PathLike | Model,
    audio: Any,
    *,
    sampling_rate: int | None = None,
    format: str = "txt",
    words: bool = False,
    out: PathLike | None = None,
    language: str | None = None,
    task: str | None = None,
    beams: int = 1,
    window: str | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    precision: str | None = None,
    tokenizer: str | None = None,
    trust_remote_code: bool = False,
) -> Any:
    """A `Transcript` for one recording; for several or a folder, a list in their order.

    With `out`, each is also written into that folder in `format`. One of several recordings that cannot be
    read has its `error` set, and the others are done.
    """
    decoding = DecodeOptions(
        language=language, task=task, beams=beams, window=window, batch_size=batch_size, words=words
    )
    loading = LoadOptions(
        device=device, precision=precision, tokenizer=tokenizer, trust_remote_code=trust_remote_code
    )
    transcripts = list(
        each_transcript(model, recordings_of(audio, sampling_rate), format, out, decoding, loading)
    )
    return transcripts if is_several(audio) else transcripts[0]


def each_transcript(
    model: PathLike | Model,
    recordings: Sequence[Recording],
    format: str,
    out: PathLike | None,
    decoding: DecodeOptions,
    loading: LoadOptions,
) -> Iterator[Transcript]:
    """Each is written and handed on as soon as it is done."""
    require_choice("format", format, tuple(FORMATS))
    paths = _output_paths(recordings, expanded(out), format) if out is not None else []
    predictor = load_predictor(model, loading)
    for folder in {path.parent for path in paths}:
        claim(folder)
    if format != "txt" and predictor.traits.times_words:
        decoding = replace(decoding, words=True)
    elif format != "txt" and predictor.traits.modality == "speech" and not decoding.words:
        note(
            "This model cannot time words, so subtitles are timed by the length of their text between pauses."
        )
    for index, transcript in enumerate(transcripts_of(predictor, recordings, decoding)):
        if paths and transcript.error is None:
            paths[index].write_text(FORMATS[format](transcript), encoding="utf-8")
            transcript = replace(transcript, path=paths[index])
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
