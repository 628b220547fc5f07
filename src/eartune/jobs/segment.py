"""A long recording and its text to training rows."""

import csv
import os
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from eartune.audio.channels import channel_choice, count_channels
from eartune.audio.clip import FileClip, on_channel
from eartune.audio.error import no_such_channel
from eartune.audio.measure import measure
from eartune.audio.shapes import to_clip
from eartune.data.example import Example
from eartune.data.tables.formats import TABLE_SUFFIXES
from eartune.data.textfile import read_text
from eartune.data.timed import omissions, read_timed
from eartune.errors import DataError, ModelError, OptionError
from eartune.families.predictor import Predictor
from eartune.inference.load import load_predictor
from eartune.inference.model import Model
from eartune.inference.predict import decode_parts
from eartune.jobs.row_tables import MANIFEST, REVIEW, address_of, text_cell, time_cell, write_tables
from eartune.longform.alignment.choice import ENGLISH_ALIGNER, MULTILINGUAL_ALIGNER, default_aligner
from eartune.longform.alignment.frames import Frames, frames_of
from eartune.longform.alignment.transcript import Aligns, Speller, count_words, tokens_of
from eartune.longform.sides import Sides
from eartune.longform.utterances import (
    COLUMNS,
    LONGEST_ROW,
    OPTIONAL_COLUMNS,
    Utterance,
    agreement,
    doubting_low_scores,
)
from eartune.longform.utterances.from_cues import on_their_sides, rows_from_cues
from eartune.longform.utterances.from_text import rows_from_text
from eartune.longform.utterances.unspoken import MAYBE_UNSPOKEN, UNSPOKEN, doubtful_numerals
from eartune.options import DataOptions, LoadOptions, PathLike, takes_options
from eartune.options.commands import SegmentOptions
from eartune.paths import expanded
from eartune.progress import note, warn
from eartune.results.segment import Segmentation
from eartune.writing.output import Output

# Aligned as prose, their keys, ids and times would become words.
_ANNOTATIONS = (".stm", ".ctm", ".rttm", ".cha", ".trs", ".xml", ".html", ".rtf", ".lrc")
_NOT_PROSE = {*TABLE_SUFFIXES, *_ANNOTATIONS} - {".txt"}


@takes_options("segment")
def segment(
    audio: PathLike, transcript: PathLike, *, model: PathLike | Model | None = None, **keywords: Any
) -> Segmentation:
    """Write `out/manifest.csv`, and the rows that deserve a look first into `out/doubtful.csv`.

    `transcript` is a file of timed text, such as subtitles, or of untimed text, which `model` aligns. Timed text
    needs none, and given one, its rows are scored by it.
    """
    own, loading = SegmentOptions.from_keywords(keywords), LoadOptions.from_keywords(keywords)
    language, reading = keywords.get("language"), DataOptions.from_keywords(keywords)
    channel = channel_choice(reading.channel)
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
    manifest, review = folder / MANIFEST, folder / REVIEW
    address = address_of(Path(clip.path), folder)
    _require_own(manifest, address)

    timed = read_timed(source, reading, Path(clip.path))
    if not timed and source.suffix.lower() in _NOT_PROSE:
        raise DataError(
            f"{source} is neither plain text nor timed text. If it lists rows already, give it to `eartune check`; "
            "otherwise save its words as a .txt file."
        )
    cues, text = (timed.cues, "") if timed else (None, read_text(source, reading.encoding))
    for problem in omissions(source, timed) if timed else ():
        warn(str(problem))
    if not (cues or any(map(str.isalnum, text))):
        raise DataError(f"{source} holds no words. Give the recording's transcript or its subtitles.")
    heard = clip if channel == "each" else on_channel(clip, channel)
    measured = measure(heard)
    recording, seconds = Example(audio=heard, seconds=measured.seconds, file=str(audio)), measured.seconds
    named = {cue.channel for cue in cues or ()} - {None}
    if named and (highest := max(filter(None, named), default=0)) >= (count := count_channels(clip)):
        raise no_such_channel(str(audio), highest, count)
    if measured.channels_differ and channel is None and not named:
        note(
            f"{audio} has clearly different channels, which were mixed. --channel each gives each row the "
            "channel that speaks in it; --channel 0 takes only the first."
        )
    sides = Sides(clip) if channel == "each" else None
    output = Output(folder, "segment")
    output.check()

    if cues is None:
        if model is None:
            model = default_aligner(text, language)
            knows = "English" if model == ENGLISH_ALIGNER else "25 European languages"
            note(f"Aligning with {model}, which knows {knows}. For other languages, use --model.")
        predictor, speller = _aligner(model, loading, language)
        tokens, frames = tokens_of(text, speller, language), _frames(predictor, speller, recording, language)
        rows = rows_from_text(text, tokens, frames, seconds, max_seconds, sides)
    else:
        rows = rows_from_cues(list(on_their_sides(cues, sides)) if sides else cues, seconds, max_seconds)
    rows = [replace(row, channel=heard.channel) if row.channel is None else row for row in rows]
    if cues and model is not None:
        rows = _scored(rows, *_aligner(model, loading, language), recording, language)

    kept, doubted = [row for row in rows if not row.doubt], [row for row in rows if row.doubt]
    further = [name for name in OPTIONAL_COLUMNS if any(getattr(row, name) is not None for row in rows)]
    write_tables(output, _lines(address, kept, further), _lines(address, doubted, [*further, "doubt"]))
    if unspoken := [row.text for row in doubted if row.doubt == UNSPOKEN]:
        note(
            f"Numbers or names that nobody reads aloud, such as {unspoken[0]!r}, are left out of the rows. "
            f"{review} lists all {len(unspoken)}."
        )
    words, kept_words = (sum(count_words(row.text) for row in some) for some in (rows, kept))
    if kept_words < words / 2:
        warn(
            f"Only {kept_words} of {words} words were kept; {review} says why. Check that the text belongs to "
            "this recording" + ("." if cues else ", and that the model knows its language.")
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
    scored = list(rows)
    for channel in dict.fromkeys(row.channel for row in rows):
        places = [at for at, row in enumerate(rows) if row.channel == channel]
        side = replace(recording, audio=recording.audio and on_channel(recording.audio, channel))
        text = "\n".join(rows[at].text for at in places)
        tokens, frames = tokens_of(text, speller, language), _frames(predictor, speller, side, language)
        unsure, first, end = set(doubtful_numerals(text, tokens, frames)), 0, -1
        for at in places:
            row, end = rows[at], end + len(rows[at].text) + 1
            own = tokens[first : (first := bisect_right(tokens, end, key=lambda token: token.end))]
            heard = frames.letters[frames.between(row.start or 0, row.end or 0)]
            scored[at] = replace(row, score=agreement(own, heard))
            if not row.doubt and not unsure.isdisjoint(own):
                scored[at] = replace(scored[at], doubt=MAYBE_UNSPOKEN)
    return doubting_low_scores(scored)


def _lines(address: str, rows: list[Utterance], further: list[str]) -> Iterator[list[str]]:
    """`further` are the fields to write after `COLUMNS`."""
    yield [*COLUMNS, *further]
    for row in rows:
        times = ["" if at is None else time_cell(at) for at in (row.start, row.end)]
        score = "" if row.score is None else f"{row.score:.3f}"
        cells = ("" if (cell := getattr(row, name)) is None else text_cell(str(cell)) for name in further)
        yield [address, *times, text_cell(row.text), score, *cells]


def _require_own(manifest: Path, address: str) -> None:
    if manifest.parent.is_file():
        raise OptionError(f"--out is {manifest.parent}, which is a file. Name a folder.")
    if manifest.is_file():
        with manifest.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            table = csv.reader(line[:10_000].replace("\0", "") for line in file)
            header = [name for name in next(table, COLUMNS) if name not in OPTIONAL_COLUMNS]
            if header != COLUMNS or any(cells[0] != address for cells in table if cells):
                raise OptionError(
                    f"{manifest} holds other rows than this recording's, so it is not overwritten. Give each "
                    "recording its own --out; `eartune train` takes several manifests."
                )
