"""Each kind of table file, loaded into DuckDB as the table ``cells``."""

from __future__ import annotations

import csv
import gzip
import io
import re
import shutil
import zlib
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ...compiler import allowed_cores
from ..reading import DataError, Reading, counted, listed, suggestion
from . import layout
from .spellings import tidy
from .table import MAX_COLUMNS, Table, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # others cannot be told apart safely, so they are named
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")


def read_table(data: Path | Any, reading: Reading) -> Table:
    """The table in a file or a DataFrame."""
    import duckdb

    name = str(data) if isinstance(data, Path) else "the DataFrame"
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={**offline, "threads": allowed_cores(), "temp_directory": ""})
    # In Jupyter without ipywidgets the bar is off, and even turning it off is an error.
    if database.execute("SELECT current_setting('enable_progress_bar')").fetchone() == (True,):
        database.execute("SET enable_progress_bar = false")
    table = Table(name, database, reading)
    try:
        if not isinstance(data, Path):
            database.register("given", data)
            _load_typed(table, "given", [str(column) for column in data.columns])
        elif data.is_file() and not data.stat().st_size:
            raise DataError(f"{name}: the file is empty")
        elif data.suffix.lower() in (".parquet", ".pq"):
            exact = re.sub(r"[*?[]", r"[\g<0>]", str(data.resolve()))  # DuckDB takes a pattern
            _load_typed(table, f"read_parquet({literal(exact)}, hive_partitioning = false)")
        elif data.suffix.lower() in SPREADSHEETS:
            _load_text(table, _sheet_as_text(data, table), ",")
        else:
            _load_text(table, _text(data, table))
    except (duckdb.Error, csv.Error, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{name}: cannot be read as a table ({_first_line(error)})") from None
    return table


def _load_typed(table: Table, relation: str, names: list[str] | None = None) -> None:
    described = table.database.execute(f"DESCRIBE FROM {relation}").fetchall()
    _check_width(table, len(described))
    types = [
        "number" if _NUMERIC.fullmatch(kind) else "truth" if kind == "BOOLEAN" else "text"
        for _, kind, *_ in described
    ]
    columns = (
        f"#{place + 1}{'' if kind == 'number' else '::VARCHAR'} AS c{place}"
        for place, kind in enumerate(types)
    )
    table.database.execute(f"CREATE TABLE cells AS SELECT {', '.join(columns)} FROM {relation}")
    table.settle(names if names and len(names) == len(types) else [n for n, *_ in described], types)


def _text(path: Path, table: Table) -> io.TextIOBase:
    from charset_normalizer import from_bytes

    content = path.read_bytes()
    if path.suffix.lower() == ".gz":
        content = gzip.decompress(content)
    encoding = table.reading.encoding
    if encoding is None:
        match = from_bytes(content, cp_isolation=ENCODINGS, threshold=9).best()
        if match is None or (match.encoding != "utf_16" and content[:4096].count(0) > 16):
            raise DataError(
                f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252; if it is a table, "
                "name its encoding with --encoding"
            )
        encoding = match.encoding
        if encoding == "cp1252" and not content.isascii():
            table.notes.append("read as Windows-1252 text; --encoding names another encoding")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding)
    except LookupError:
        raise DataError(f"{path}: {encoding!r} is not the name of an encoding") from None


def _sheet_as_text(path: Path, table: Table) -> io.TextIOBase:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted := table.reading.sheet:
            if wanted not in book.sheet_names:
                raise DataError(
                    f"{path}: no sheet is called {wanted!r}; {suggestion(wanted, names)}"
                )
            names = [wanted]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise DataError(f"{path}: the spreadsheet cannot be read ({_first_line(error)})") from None
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) != 1:
        found = listed(repr(sheet.name) for sheet in tables)
        raise DataError(f"{path}: the sheets {found} each hold a table; choose one with --sheet")
    text = io.StringIO(newline=None)
    if tables[0].height:
        csv.writer(text).writerows(map(_cell_texts, tables[0].iter_rows()))
    text.seek(0)
    table.mark = "."  # in which the sheet's own numbers have just been written
    return text


def _cell_texts(row: Iterable[object]) -> list[str]:
    return [repr(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row]


def _load_text(table: Table, text: io.TextIOBase, separator: str | None = None) -> None:
    try:
        lines = layout.head(text)
        separator = separator or layout.separator(lines)
        table.doubts_points = separator == ";"
        rows = layout.cut(lines, separator)
        if not any(tidy(cell) for row, _ in rows for cell in row):
            raise DataError(f"{table.name}: the file is empty")
        names, start = layout.header([row for row, _ in rows])
        width = max(len(names), min((len(row) for row, _ in rows[start:] if row[1:]), default=0))
        _check_width(table, width)
        above = rows[start - 1][1] if start else 0
        with TemporaryDirectory() as folder:  # as UTF-8 with one kind of line end, for DuckDB
            body = Path(folder, "body.csv")
            with body.open("w", encoding="utf-8", newline="\n") as copy:
                copy.writelines(lines[above:])
                shutil.copyfileobj(text, copy)
            text.close()
            _load_body(table, body, separator, width, above)
    except UnicodeError as error:
        raise DataError(f"{table.name}: {error}; name its encoding with --encoding") from None
    if titles := sum(any(row) for row, _ in rows[: start - any(names)]):
        table.notes.append(f"passed over {counted(titles, 'line')} above the table")
    if not any(names):
        table.notes.append(f"there is no header, so the columns are column1 to column{width}")
    _drop_blank_rows(
        table, width, max((n for n in range(len(names)) if names[n]), default=width - 1)
    )
    if width > len(names) and _has_values(table.database, width - 1):  # as R's write.table has it
        names = [""] * (width - len(names)) + names
    table.settle(names + [""] * (width - len(names)))
    table.drop_total()


def _load_body(table: Table, body: Path, separator: str, width: int, above: int) -> None:
    import duckdb

    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(width))
    # An empty cell stays '', so that NULL marks only the cells that a short line lacks.
    query = (
        f"CREATE TABLE cells AS FROM read_csv({literal(str(body))}, columns = {{{columns}}}, "
        f"delim = {literal(separator)}, quote = '\"', escape = '\"', auto_detect = false, "
        "header = false, null_padding = true, parallel = false, nullstr = chr(1))"
    )
    try:
        table.database.execute(query)
    except duckdb.InvalidInputException as error:
        if not (line := re.search(r"on Line: (\d+)", str(error))):
            raise
        found = re.search(r"Found: (\d+)", str(error))
        cause = f"has more cells than the header's {width}" if found else "has a stray quote"
        cause = "is longer than 2 MB" if "Maximum line size" in str(error) else cause
        raise DataError(f"{table.name}: line {int(line[1]) + above} {cause}") from None


def _drop_blank_rows(table: Table, width: int, last_named: int) -> None:
    """Rows of bare separators inside the table stay, so that predictions line up with the file."""
    database = table.database
    joined = f"trim(concat({', '.join(f'c{place}' for place in range(width))}), ' \t\x1a')"
    database.execute(f"DELETE FROM cells WHERE c{last_named} IS NULL AND {joined} = ''")
    blank = database.execute(f"SELECT rowid FROM cells WHERE trim(c0) = '' AND {joined} = ''")
    trailing = {row for (row,) in blank.fetchall()}
    if trailing:
        filled = f"SELECT coalesce(max(rowid), -1) FROM cells WHERE {joined} != ''"
        database.execute(f"DELETE FROM cells WHERE rowid > ({filled})")
    first_short = f"SELECT min(rowid) FROM cells WHERE c{last_named} IS NULL"
    query = f"SELECT count(*), last(c0 ORDER BY rowid) FROM cells WHERE rowid <= ({first_short})"
    ((row, start),) = database.execute(query).fetchall()
    if row:
        raise DataError(
            f"{table.name}: row {row} (it starts {start[:30]!r}) has fewer cells than the header's "
            f"{last_named + 1}"
        )


def _has_values(database: DuckDBPyConnection, place: int) -> bool:
    return bool(database.execute(f"FROM cells WHERE trim(c{place}) != '' LIMIT 1").fetchall())


def _check_width(table: Table, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{table.name}: a table has at most {MAX_COLUMNS:,} columns, not {width:,}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
