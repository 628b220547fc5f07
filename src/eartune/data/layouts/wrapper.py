"""A folder that holds nothing but another, as unpacking an archive leaves it."""

from pathlib import Path

from eartune.data.layouts.parts import Parts, data_tables_in, subfolders
from eartune.data.request import Request
from eartune.data.tables.paths import is_audio_name


def read(path: Path, request: Request) -> Parts | None:
    inner = subfolders(path)
    if len(inner) != 1 or data_tables_in(path):
        return None
    beside = (entry.name.lower() for entry in path.iterdir())
    if any(is_audio_name(name) or name.endswith((".srt", ".vtt", ".lab")) for name in beside):
        return None
    return Parts({"": inner})
