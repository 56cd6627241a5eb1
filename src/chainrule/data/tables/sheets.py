"""A spreadsheet's table, as CSV text."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from ..reading import DataError, unpacking_limit
from ..wording import listed, option, suggestion
from .table import Table

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
FREE_AREA, AREA_PER_CELL = 2_000_000, 100
_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]*><[^/]"""
)


def sheet_as_text(path: Path, table: Table) -> io.TextIOBase:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted := table.reading.sheet:
            if wanted not in book.sheet_names:
                raise DataError(
                    f"{path}: no sheet is called {wanted!r}; {suggestion(wanted, names)}"
                )
            names = [wanted]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except (CalamineError, zipfile.BadZipFile, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{path}: the spreadsheet cannot be read, as it is damaged or locked ({cause})"
        ) from None
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) != 1:
        found = listed(repr(sheet.name) for sheet in tables)
        raise DataError(f"{path}: the sheets {found} each hold a table; give {option('sheet')}")
    text = io.StringIO(newline=None)
    if tables[0].height:
        csv.writer(text).writerows(map(_cell_texts, tables[0].iter_rows()))
    text.seek(0)
    table.mark = "."  # in which the sheet's own numbers have just been written
    return text


def _cell_texts(row: Iterable[object]) -> list[str]:
    return [repr(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row]


def _check_size(path: Path) -> None:
    """The reader takes memory for the whole rectangle around a sheet's cells, however few."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > (limit := unpacking_limit(path)):
            raise DataError(f"{path}: it unpacks to more than the limit of {limit:,} bytes")
        for name in archive.namelist():
            if not re.search(r"worksheets/[^/]+\.xml$", name):
                continue
            count, bottom, right = 0, 0, (0, b"")
            with archive.open(name) as sheet:
                while piece := sheet.read(1 << 22):
                    if cells := _FILLED_CELL.findall(piece):
                        count += len(cells)
                        bottom = max(bottom, *map(int, {row for _, row in cells}))
                        right = max(right, *{(len(letters), letters) for letters, _ in cells})
            width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(right[1])))
            if width * bottom > max(FREE_AREA, AREA_PER_CELL * count):
                raise DataError(
                    f"{path}: a sheet's {count:,} cells reach to row {bottom:,} and column "
                    f"{right[1].decode()}, and the limit is {AREA_PER_CELL} empty cells for each "
                    "filled one; delete those that lie far from the table"
                )
