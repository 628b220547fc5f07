"""Which layout a path is in. The first that recognises it reads it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from eartune.data.corpus import Corpus
from eartune.data.layouts import (
    common_voice,
    divided,
    kaldi,
    ljspeech,
    manifest,
    prompts,
    segment_tables,
    sidecars,
    stm,
)
from eartune.data.layouts.dialects import lhotse
from eartune.data.layouts.parts import Parts, subfolders, tables_in
from eartune.data.merge import combine
from eartune.data.request import HAVE_THEM_WRITTEN, STEER_WITH_IT, Request
from eartune.data.tables import splits
from eartune.data.tables.formats import table_suffix
from eartune.errors import DataError
from eartune.progress import warn

Layout = Callable[[Path, Request], Corpus | Parts | None]  # None: the path is not in this layout

LAYOUTS: tuple[Layout, ...] = (
    kaldi.read,
    common_voice.read,
    divided.saved_dataset,
    lhotse.manifests,
    divided.split_tables,
    ljspeech.read,
    manifest.audiofolder,
    divided.split_folders,
    prompts.voxforge,
    prompts.librispeech,
    stm.read,
    divided.wrapper,
    sidecars.read,
    segment_tables.read,
    manifest.table_file,
    divided.one_table,
)
_MAX_DEPTH = 8


def read_path(path: Path, request: Request, depth: int = 0) -> Corpus:
    try:
        found = next(filter(None, (layout(path, request) for layout in LAYOUTS)), None)
        if found is None or depth > _MAX_DEPTH:
            raise _unrecognised(path)
    except OSError as error:
        raise DataError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    if isinstance(found, Corpus):
        return found
    try:
        corpus = _read_parts(path, found, request, depth)
    except DataError as error:
        if STEER_WITH_IT in str(error) and sidecars.has_recordings(path):  # beside a note or a call log
            raise DataError(str(error).replace(STEER_WITH_IT, _bare_audio(path))) from error
        raise
    is_text = any(example.audio is None for example in corpus.examples[:1])
    if is_text and request.need_target and not request.modality and sidecars.has_recordings(path):
        warn(f"{corpus.name} names no recordings, and is read as texts with labels. {_bare_audio(path)}")
    return corpus


def _read_parts(path: Path, parts: Parts, request: Request, depth: int) -> Corpus:
    chosen = [""] if "" in parts.splits else splits.choose(str(path), parts.splits, request)
    if chosen != [""]:
        request = replace(request, options=replace(request.options, split=None))
    paths = [part for name in chosen for part in parts.splits[name]]
    corpus = combine(read_path(part, request, depth + 1) for part in paths)
    corpus.name, corpus.layout = corpus.name if len(paths) == 1 else str(path), parts.layout or corpus.layout
    if chosen != [""]:
        corpus.split, corpus.splits = "+".join(chosen), splits.roles_among(parts.splits)
    return corpus


def _unrecognised(folder: Path) -> DataError:
    if not (inside := tables_in(folder) or subfolders(folder)):
        return DataError(f"{folder} holds neither a manifest nor recordings with transcripts beside them.")
    listed = ", ".join(path.name for path in inside[:10]) + (", …" if inside[10:] else "")
    message = f"{folder} is in no layout that eartune knows. Give one of the things in it: {listed}."
    if sidecars.has_recordings(folder):
        message += f" {_bare_audio(folder)}"
    elif all(table_suffix(path) == ".txt" for path in inside):
        message += f" {STEER_WITH_IT}"
    return DataError(message)


def _bare_audio(folder: Path) -> str:
    return f"Have the recordings in {folder} not been transcribed? {HAVE_THEM_WRITTEN}"
