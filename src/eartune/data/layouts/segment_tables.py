"""CSV and TSV files that are named after their recordings, and list the segments of each."""

from pathlib import Path

from eartune.data.corpus import Corpus
from eartune.data.layouts import sidecars
from eartune.data.layouts.parts import Parts, data_tables_in, recording_beside
from eartune.data.request import Request
from eartune.data.textfile import read_text
from eartune.data.timed.labels import is_list_of_labels

_SUFFIXES = (".csv", ".tsv")


def read(path: Path, request: Request) -> Corpus | Parts | None:
    """A folder of them, or one that an annotation tool wrote. One with the usual header is read as any table."""
    if path.is_dir():
        tables = data_tables_in(path)
        is_one_each = len({table.stem for table in tables}) == len(tables) > 1
        return Parts({"": tables}) if is_one_each and all(map(recording_beside, tables)) else None
    audio = recording_beside(path) if path.suffix.lower() in _SUFFIXES else None
    if audio is None or not is_list_of_labels(path, read_text(path, request.options.encoding)):
        return None
    return Corpus.of(
        str(path), list(sidecars.transcribed(str(audio), path, request.options)), sidecars.LAYOUT
    )
