"""The copy on disk of a source that can be read only once.

Each chunk is a zip file of `rows.json` and the audio that the rows hold. It gets its name only when it is
whole, so a kill leaves at most a stray `.partial` file.
"""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from eartune.audio.clip import ArrayClip, BytesClip, Clip, FileClip, fetched
from eartune.data.corpus import Corpus
from eartune.data.example import Example, Problem
from eartune.errors import DataError, RunError
from eartune.writing.atomic import replacing

FORMAT_VERSION = 2
_DAMAGE = (zipfile.BadZipFile, OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError)
_FIELDS = [field.name for field in fields(Example) if field.name != "audio"]
# Version 1 lacked these. They are written only where they are set, so that its digests still match.
_LATER_FIELDS = ("labelled_by",)


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, place: int) -> bool:
        return self._path(place).exists()

    def ended_at(self, place: int) -> bool:
        return self._path(place).with_suffix(".end").exists()

    def end(self, place: int) -> None:
        with self._writing():
            self._path(place).with_suffix(".end").touch()

    def write(self, place: int, chunk: Corpus) -> None:
        content, blobs = _encode(chunk)
        path = self._path(place)
        # The processes of one run share the folder. The first to write a chunk decides it for all.
        with self._writing(), FileLock(self.folder / "lock"):
            if path.exists():
                return
            with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
                archive.writestr("rows.json", json.dumps(content))
                for number, blob in enumerate(blobs):
                    archive.writestr(f"audio/{number}", blob)

    def digest_at(self, place: int) -> str:
        with self._reading(place) as (content, _):
            return content["digest"]

    def read(self, place: int, like: Corpus) -> Corpus:
        with self._reading(place) as (content, archive):
            examples = [_example(row, archive) for row in content["rows"]]
            return replace(like, examples=examples, problems=[Problem(*p) for p in content["problems"]])

    def _path(self, place: int) -> Path:
        return self.folder / f"chunk-{place:06d}.zip"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise RunError(
                f"The stream cannot be copied to {self.folder}: {error.strerror}. Free some space, or give "
                "the function that makes the generator, which needs no copy."
            ) from error

    @contextmanager
    def _reading(self, place: int) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
        path = self._path(place)
        try:
            with zipfile.ZipFile(path) as archive:
                content = json.loads(archive.read("rows.json"))
                if content["format_version"] > FORMAT_VERSION:
                    raise DataError(f"{path} was written by a newer eartune. Upgrade to resume this run.")
                yield content, archive
        except _DAMAGE as error:
            raise DataError(f"{path} is damaged ({error}). Start the run again in another folder.") from error


def digest(chunk: Corpus) -> str:
    return _encode(chunk)[0]["digest"]


def _encode(chunk: Corpus) -> tuple[dict[str, Any], list[memoryview]]:
    blobs: list[memoryview] = []
    rows = [
        _written({name: getattr(example, name) for name in _FIELDS}) | {"audio": _audio(example.audio, blobs)}
        for example in chunk.examples
    ]
    content = {"format_version": FORMAT_VERSION, "rows": rows, "problems": list(map(astuple, chunk.problems))}
    state = hashlib.sha256(json.dumps(rows).encode())
    for blob in blobs:
        state.update(blob)
    return content | {"digest": state.hexdigest()}, blobs


def _written(values: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None or name not in _LATER_FIELDS}


def _audio(clip: Clip | None, blobs: list[memoryview]) -> dict[str, object] | None:
    if clip is None:
        return None
    clip = fetched(clip)
    channel = {} if clip.channel is None else {"channel": clip.channel}
    if isinstance(clip, FileClip):
        return {"path": clip.path, "start": clip.start, "end": clip.end, **channel}
    if isinstance(clip, BytesClip):
        blobs.append(memoryview(clip.data))
        return {"blob": len(blobs) - 1, "name": clip.name, "start": clip.start, "end": clip.end, **channel}
    blobs.append(np.ascontiguousarray(clip.samples, "<f4").view(np.uint8).data)
    return {"blob": len(blobs) - 1, "rate": clip.rate, **channel}


def _example(row: dict[str, Any], archive: zipfile.ZipFile) -> Example:
    audio, ids = row["audio"], row["label_ids"]
    row.update(audio=audio and _clip(audio, archive), label_ids=None if ids is None else tuple(ids))
    return Example(**row)


def _clip(audio: dict[str, Any], archive: zipfile.ZipFile) -> Clip:
    if "blob" not in audio:
        return FileClip(**audio)
    blob = archive.read(f"audio/{audio.pop('blob')}")
    return (
        ArrayClip(np.frombuffer(blob, "<f4").copy(), **audio) if "rate" in audio else BytesClip(blob, **audio)
    )
