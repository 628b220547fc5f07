"""The recordings that `label` is given: files, folders, and tables that name files."""

from collections.abc import Iterator
from pathlib import Path

from eartune.audio.clip import FileClip, fetched
from eartune.data.read import all_of, read
from eartune.data.tables.formats import TABLE_SUFFIXES, table_suffix
from eartune.errors import DataError
from eartune.inference.recordings import Recording, recordings_of
from eartune.jobs.row_tables import address_of
from eartune.options import SAMPLING_RATE, DataOptions
from eartune.progress import note
from eartune.report.wording import count


def by_address(audio: object, folder: Path) -> dict[str, Recording]:
    """A file that is named twice, or lies in a folder that is named too, is labelled once."""
    found: dict[str, Recording] = {}
    for path, recording in _files(audio):
        is_table = table_suffix(path) in TABLE_SUFFIXES
        for file, each in _named_in(recording.name) if is_table else [(path, recording)]:
            found.setdefault(address_of(file, folder), each)
    if not found:
        raise DataError("No recording is given. Name audio or video files, or folders of them.")
    return found


def _files(audio: object) -> Iterator[tuple[Path, Recording]]:
    for recording in recordings_of(audio, SAMPLING_RATE):  # with a rate, samples get as far as the advice
        yield _whole_file(fetched(recording.clip), recording.name), recording


def _named_in(table: str) -> Iterator[tuple[Path, Recording]]:
    corpus = all_of(read(table, DataOptions(), need_target=False))
    if not all(example.audio for example in corpus.examples):
        raise DataError(f"{table} is no recording, and names none. Give a table with the column audio.")
    if errors := [problem for problem in corpus.problems if problem.severity == "error"]:
        raise DataError(f"{errors[0]}\n{count(len(errors), 'row')} of {table} cannot be used.")
    paths = [_whole_file(example.audio, example.where) for example in corpus.examples]
    if corpus.columns.keys() - {"audio"}:
        note(f"Only the names of the recordings are taken from {table}, and none of its other columns.")
    return _files(paths)


def _whole_file(clip: object, name: str) -> Path:
    if not isinstance(clip, FileClip) or clip.start or clip.end:
        raise DataError(
            f"{name}: the rows point into their recordings, so each must be a file, and all of it. "
            "Save it, and give its path."
        )
    return Path(clip.path)
