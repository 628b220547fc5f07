"""Tables that other tools write in a form of their own, turned into plain rows.

Each is a function of the table, its first row and the request. It gives None, and reads no rows, unless the
table is in its form. Several of the new rows may share a line.
"""

from collections.abc import Callable
from dataclasses import replace

from eartune.data.layouts.dialects import label_studio, lhotse, segments, speechbrain, spontaneous
from eartune.data.request import Request
from eartune.data.tables.table import Row, Rows, Table

DIALECTS: dict[str, Callable[[Table, Row, Request], Rows | None]] = {
    "Lhotse": lhotse.rows,
    "Label Studio": label_studio.rows,
    "SpeechBrain": speechbrain.rows,
    "Common Voice Spontaneous Speech": spontaneous.rows,
    "table of segments": segments.rows,
}


def translate(table: Table, request: Request) -> str | None:
    """Replaces the table's rows, and gives the dialect's name, if it is in one."""
    if first := table.first_row():
        for name, dialect in DIALECTS.items():
            source = replace(table)  # it shares the table's problems
            if rows := dialect(source, first, request):
                table.rows, table.split, table.splits = rows, source.split, source.splits
                return name
    return None
