"""A long recording and its text to training rows."""

import csv
import os
import re
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from eartune.audio.clip import FileClip
from eartune.audio.measure import measure
from eartune.audio.shapes import to_clip
from eartune.data.example import Example
from eartune.data.subtitles import read_cues
from eartune.data.textfile import read_text
from eartune.errors import DataError, ModelError, OptionError
from eartune.families.predictor import Predictor
from eartune.inference.load import load_predictor
from eartune.inference.model import Model
from eartune.inference.predict import decode_parts
from eartune.longform.alignment.choice import ENGLISH_ALIGNER, MULTILINGUAL_ALIGNER, default_aligner
from eartune.longform.alignment.frames import Frames, frames_of
from eartune.longform.alignment.transcript import Aligns, Speller, count_words, tokens_of
from eartune.longform.utterances import (
    COLUMNS,
    LONGEST_ROW,
    Utterance,
    agreement,
    doubting_low_scores,
    write_rows,
)
from eartune.longform.utterances.from_cues import SOUNDS, rows_from_cues
from eartune.longform.utterances.from_text import rows_from_text
from eartune.options import LoadOptions, PathLike, takes_options
from eartune.options.commands import SegmentOptions
from eartune.paths import claim, expanded
from eartune.progress import note, warn
from eartune.results.segment import Segmentation

_UNDECODED = re.compile(r"[\ud800-\udfff]")
_CUE_TIMES = re.compile(r"^\s*\d+:\d\S*\s*-->", re.MULTILINE)


@takes_options("segment")
def segment(
    audio: PathLike, transcript: PathLike, *, model: PathLike | Model | None = None, **keywords: Any
) -> Segmentation:
    """Write `out/manifest.csv`, and the rows that deserve a look first into `out/doubtful.csv`.

    `transcript` is a file of subtitles or of untimed text. Untimed text is aligned by `model`. Subtitles
    need none, and given one, their rows are scored by it.
    """
    own, loading = SegmentOptions.from_keywords(keywords), LoadOptions.from_keywords(keywords)
    language, encoding = keywords.get("language"), keywords.get("encoding")
    if own.max_seconds > 30:
        raise OptionError(
            f"--max-seconds is {own.max_seconds:g}, and Whisper hears 30 s at a time. Use 30 or less."
        )
    max_seconds = min(own.max_seconds, LONGEST_ROW)
    clip = to_clip(audio) if isinstance(audio, str | os.PathLike) else None
    if not isinstance(clip, FileClip):
        raise DataError(
            "The rows point into the recording, so it must be a file. Save it, and give its path."
        )
    if not isinstance(transcript, str | os.PathLike):
        raise DataError(f"The transcript is a {type(transcript).__name__}. Give the path of its file.")
    folder, source = expanded(own.out), expanded(transcript)
    manifest, review = folder / "manifest.csv", folder / "doubtful.csv"
    address = _address(Path(clip.path), folder)
    if _UNDECODED.search(address):
        raise DataError(f"The path {address!a} is not UTF-8, so no manifest can hold it. Rename it.")
    _require_own(manifest, address)

    text = read_text(source, encoding)
    is_timed = source.suffix.lower() in (".srt", ".vtt") or _CUE_TIMES.search(text)
    cues = read_cues(source, encoding) if is_timed else None
    if not any(map(str.isalnum, text)) or cues == []:
        raise DataError(f"{source} holds no words. Give the recording's transcript or its subtitles.")
    recording = Example(audio=clip, seconds=measure(clip).seconds, file=str(audio))
    seconds = recording.seconds or 0.0
    claim(folder)

    if cues is None:
        if model is None:
            model = default_aligner(text, language)
            knows = "English" if model == ENGLISH_ALIGNER else "25 European languages"
            note(f"Aligning with {model}, which knows {knows}. For other languages, use --model.")
        predictor, speller = _aligner(model, loading, language)
        tokens = tokens_of(text, speller, language)
        rows = rows_from_text(
            text, tokens, _frames(predictor, speller, recording, language), seconds, max_seconds
        )
    else:
        rows = rows_from_cues(cues, seconds, max_seconds)
        if model is not None:
            rows = _scored(rows, *_aligner(model, loading, language), recording, language)

    kept, doubted = [row for row in rows if not row.doubt], [row for row in rows if row.doubt]
    _write_table(manifest, address, kept, with_doubts=False)
    _write_table(review, address, doubted, with_doubts=True)
    words, kept_words = (sum(count_words(row.text) for row in some) for some in (rows, kept))
    if kept_words < words / 2:
        warn(
            f"Only {kept_words} of {words} words were kept; {review} says why. Check that the text belongs to "
            "this recording" + ("." if cues else ", and that the model knows its language.")
        )
    if asides := [found[0] for row in kept if cues and (found := SOUNDS.search(row.text))]:
        warn(
            f"{manifest} has text in brackets, such as {asides[0]}, in {len(asides)} of its rows. "
            "Remove what is not spoken, or a model will learn to write it."
        )
    total = round(sum(row.seconds for row in kept), 3)
    return Segmentation(manifest, len(kept), total, len(doubted), review, words, kept_words)


def _aligner(
    model: PathLike | Model, loading: LoadOptions, language: str | None
) -> tuple[Predictor, Speller]:
    predictor = load_predictor(model, loading)
    if not isinstance(predictor, Aligns):
        raise ModelError(
            f"Aligning needs a CTC model or a transducer that is not an export, such as {ENGLISH_ALIGNER} or "
            f"{MULTILINGUAL_ALIGNER}, and this is a {predictor.traits.family} model. "
            "The rows that it gives train any family."
        )
    return predictor, predictor.speller(language)


def _frames(predictor: Predictor, speller: Speller, recording: Example, language: str | None) -> Frames:
    return frames_of(
        decode_parts(predictor, recording, replace(speller.decoding, language=language)), speller
    )


def _scored(
    rows: list[Utterance], predictor: Predictor, speller: Speller, recording: Example, language: str | None
) -> list[Utterance]:
    tokens = iter(tokens_of("\n".join(row.text for row in rows), speller, language))
    frames = _frames(predictor, speller, recording, language)
    scored, end, token = [], -1, next(tokens, None)
    for row in rows:
        own, end = [], end + len(row.text) + 1
        while token and token.end <= end:
            own.append(token)
            token = next(tokens, None)
        heard = frames.letters[frames.between(row.start or 0, row.end or 0)]
        scored.append(replace(row, score=agreement(own, heard)))
    return doubting_low_scores(scored)


def _write_table(path: Path, address: str, rows: list[Utterance], *, with_doubts: bool) -> None:
    """Users mend these tables by hand, so one that differs from the new one is kept beside it."""
    fresh = path.with_name(f".{path.name}.new")
    write_rows(fresh, address, rows, with_doubts=with_doubts)
    if path.is_file() and (old := path.read_bytes()) != fresh.read_bytes() and len(old.splitlines()) > 1:
        names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
        backup = path.replace(next(name for name in names if not name.exists()))
        note(f"The earlier {path.name} was different, and is kept as {backup}.")
    fresh.replace(path)


def _address(audio: Path, folder: Path) -> str:
    """Relative where the two lie together, so that they can be moved together."""
    audio, folder = audio.parent.resolve() / audio.name, folder.resolve()
    if not audio.is_relative_to(folder.parent):
        return str(audio)
    relative = Path(os.path.relpath(audio, folder)).as_posix()
    return relative if relative.startswith("../") else f"./{relative}"


def _require_own(manifest: Path, address: str) -> None:
    if manifest.parent.is_file():
        raise OptionError(f"--out is {manifest.parent}, which is a file. Name a folder.")
    if manifest.is_file():
        with manifest.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            table = csv.reader(line[:10_000].replace("\0", "") for line in file)
            if next(table, COLUMNS) != COLUMNS or any(cells[0] != address for cells in table if cells):
                raise OptionError(
                    f"{manifest} holds other rows than this recording's, so it is not overwritten. Give each "
                    "recording its own --out; `eartune train` takes several manifests."
                )
