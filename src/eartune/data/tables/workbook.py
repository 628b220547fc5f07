"""Spreadsheets: xlsx, xls and ods."""

import io
import re
import zipfile
from pathlib import Path

from eartune import progress
from eartune.data.request import Request
from eartune.data.tables import grid, splits
from eartune.data.tables.table import SAMPLE_ROWS, Table
from eartune.errors import DataError, EartuneError

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_CELLS = 30_000_000  # a sheet is held as a full rectangle, however empty
_FILLED_CELL = re.compile(
    rb'<(?:\w{1,8}:)?c\s[^<>]{0,200}?\br="([A-Za-z]{1,9})(\d{1,12})"[^<>]{0,200}(?<!/)>'
)


def sheets_of(path: Path) -> dict[str, list[grid.Record]]:
    try:
        sheets = _read_sheets(path)
    except (EartuneError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # the reader is written in Rust, and its panics are no Exception
        raise DataError(
            f"{path} cannot be read as a workbook ({error}). Save it again, without a password, or as CSV."
        ) from error
    if not sheets:
        raise DataError(f"{path} is empty.")
    return sheets


def open_workbook(path: Path, request: Request) -> Table:
    sheets = sheets_of(path)
    table, chosen = Table(str(path), path), list(sheets)
    if len(sheets) > 1 and (request.options.split is not None or len(splits.roles_among(sheets)) > 1):
        chosen = table.choose(sheets, request)
    elif len(sheets) > 1:
        chosen = [max(sheets, key=lambda name: _familiarity(sheets[name], request))]
        progress.warn(f"Reading only the sheet {chosen[0]!r} of {path}. --split names another.")
    headings = {name: grid.find_heading(table.name, sheets[name][:SAMPLE_ROWS], request) for name in chosen}
    table.rows = (row for name in chosen for row in grid.named_rows(table, sheets[name], headings[name]))
    return table


def _familiarity(records: list[grid.Record], request: Request) -> tuple[int, int]:
    known = max(grid.known_names(cells, request) for _, cells in records[: grid.MAX_TITLE_ROWS])
    return min(known, 2), 0 if known > 1 else len(records)


def _read_sheets(path: Path) -> dict[str, list[grid.Record]]:
    """The visible sheets that hold anything, each as its rows that are not empty."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets: dict[str, list[grid.Record]] = {}
    content = io.BytesIO(path.read_bytes())  # so that the format is told by content, not by name
    if zipfile.is_zipfile(content):
        _limit_size(path, zipfile.ZipFile(content))
    content.seek(0)
    book = CalamineWorkbook.from_filelike(content)
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(about.name)
            rows = enumerate(sheet.to_python(), 1 + (sheet.start or (0, 0))[0])
            if records := [(line, cells) for line, cells in rows if grid.is_filled(cells)]:
                sheets[about.name] = list(records)
    return sheets


def _limit_size(path: Path, archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    if not any(member.filename.startswith(("xl/", "content.xml")) for member in members):
        raise DataError(f"{path} is an archive, not a workbook. Unpack it, and give the folder.")
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise DataError(f"{path} unpacks to more than the limit of 1 GB. Save the sheet as CSV.")
    for member in members:
        rows = columns = 0
        with archive.open(member) as file:
            while member.filename.endswith(".xml") and (block := file.read(1 << 22)):
                if cells := _FILLED_CELL.findall(block):
                    rows = max(rows, *(int(row) for _, row in cells))
                    columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
        if rows * columns > MAX_CELLS:
            raise DataError(
                f"{path} has a sheet of {rows:,} rows and {columns:,} columns, over the limit of "
                f"{MAX_CELLS:,} cells. Delete stray cells far from the table, or save it as CSV."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))
