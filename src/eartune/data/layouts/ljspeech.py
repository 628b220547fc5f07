"""LJSpeech: `id|text|normalised text` without a header, and the audio under `wavs/`."""

import re
from pathlib import Path

from rapidfuzz import fuzz

from eartune.data.corpus import Corpus
from eartune.data.request import Request
from eartune.data.tables import names
from eartune.data.tables.row_reader import read_table
from eartune.data.tables.table import Rows, Table
from eartune.data.textfile import TextFile, open_bytes


def read(path: Path, request: Request) -> Corpus | None:
    manifest = path / "metadata.csv" if path.is_dir() else path
    if not manifest.is_file() or request.modality == "text" or not _is_ljspeech(manifest):
        return None
    table = Table(str(manifest), manifest)
    table.rows = _rows(table, TextFile(manifest, request.options.encoding))
    return read_table(table, request, "LJSpeech")


def _is_ljspeech(manifest: Path) -> bool:
    """`path|speaker|text` has three columns too, but its last two are not alike."""
    with open_bytes(manifest) as file:
        lines = file.read(1 << 14).decode("utf-8", "replace").splitlines()
    rows = [line.split("|") for line in lines[:40] if line.strip()]
    if not rows or len(rows[0]) != 3 or re.search(r"[\t,{]", rows[0][0]):
        return False
    if not re.search(r"[\d.]", rows[0][0]) and (
        any(names.meaning(cell)[0] for cell in rows[0])
        or fuzz.ratio(rows[0][1], rows[0][2]) <= 50
        or " " not in rows[0][2]
    ):
        return False  # a header
    alike = sum(len(row) == 3 and fuzz.ratio(row[1].lower(), row[2].lower()) > 50 for row in rows)
    # A text has one normalised form and the other way round, where a speaker has many texts.
    one_to_one = len({row[1] for row in rows if row[2:]}) == len({row[2] for row in rows if row[2:]})
    if alike > 0 and one_to_one and manifest.stem == "metadata":
        return True
    return alike >= len(rows) / 2 or rows[0][0].startswith("LJ0")


def _rows(table: Table, file: TextFile) -> Rows:
    for line, text in file.lines():
        cells = text.split("|")  # quotes are part of the text here
        if len(cells) in (2, 3):
            normalized = cells[-1].strip() or cells[1]
            yield line, {"file": cells[0], "raw_text": cells[1], "normalized_text": normalized}
        elif text.strip():
            table.refuse(line, f"The row has {len(cells)} cells.", "Write id|text|normalised text.")
