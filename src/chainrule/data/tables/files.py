"""Each kind of table file, loaded into DuckDB as the table ``cells``."""

from __future__ import annotations

import csv
import gzip
import io
import re
import shutil
import zlib
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ...runtime.resources import allowed_cores
from ..reading import DataError, Reading, unpacking_limit
from ..wording import counted, listed, option
from . import layout
from .arff import arff_as_text
from .frames import plain_frame
from .sheets import SPREADSHEETS, sheet_as_text
from .spellings import tidy
from .table import MAX_COLUMNS, MOST_NAMED, Table, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # others cannot be told apart safely, so they are named
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DURATION = re.compile(r'"field_name": "([^"\\]+)"[^{}]*"timedelta64\[([mun]?s)\]"')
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
    database.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
    table = Table(name, database, reading)
    try:
        if not isinstance(data, Path):
            database.register("given", plain_frame(data))
            _load_typed(table, "given", [str(column) for column in data.columns])
        elif data.is_file() and not data.stat().st_size:
            raise DataError(f"{name}: the file is empty")
        elif data.suffix.lower() in (".parquet", ".pq"):
            exact = re.sub(r"[*?[]", r"[\g<0>]", str(data.resolve()))  # DuckDB takes a pattern
            _load_typed(table, _parquet(database, literal(exact)))
        elif data.suffix.lower() in SPREADSHEETS:
            _load_text(table, sheet_as_text(data, table), ",")
        else:
            _load_text(table, _text(data, table))
    except (duckdb.Error, csv.Error, EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{name}: cannot be read as a table ({cause})") from None
    return table


def _parquet(database: DuckDBPyConnection, path: str) -> str:
    """A duration is stored as a bare count, whose unit is only in pandas' note on the file."""
    query = f"SELECT decode(value) FROM parquet_kv_metadata({path}) WHERE key = 'pandas'"
    note = "".join(text for (text,) in database.execute(query).fetchall())
    durations = [
        f'"{name}" / {_PER_SECOND[unit]} || \' s\' AS "{name}"'
        for name, unit in _DURATION.findall(note)
    ]
    replaced = f" REPLACE ({', '.join(durations)})" if durations else ""
    return f"(SELECT *{replaced} FROM read_parquet({path}, hive_partitioning = false))"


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
        with gzip.open(io.BytesIO(content)) as packed:
            limit = unpacking_limit(path)
            if packed.seek(limit + 1) > limit:  # which holds none of it in memory
                raise DataError(
                    f"{path}: it unpacks to more than the limit of {limit:,} bytes; if it is "
                    "sound, unpack it first"
                )
        content = gzip.decompress(content)
    encoding = table.reading.encoding
    if encoding is None:
        matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=9)
        # Text in Windows-1252 is next to never valid UTF-8, however odd the latter looks.
        match = matches.best()
        if match and match.encoding == "cp1252":
            match = next((other for other in matches if other.encoding == "utf_8"), match)
        if match is None or (match.encoding != "utf_16" and content[:4096].count(0) > 16):
            raise DataError(
                f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252; if it is a table, "
                f"name its encoding with {option('encoding')}"
            )
        encoding = match.encoding
        if encoding == "cp1252" and not content.isascii():
            table.notes.append(f"read as Windows-1252 text; {option('encoding')} names another")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding)
    except LookupError:
        raise DataError(f"{path}: {encoding!r} is not the name of an encoding") from None


def _load_text(table: Table, text: io.TextIOBase, separator: str | None = None) -> None:
    try:
        lines = layout.head(text)
        if layout.is_arff(lines):
            text, separator = arff_as_text(chain(lines, text), table), ","
            lines = layout.head(text)
        table.separator = separator = separator or layout.separator(lines)
        rows = layout.cut(lines, separator)
        if not any(tidy(cell) for row, _ in rows for cell in row):
            raise DataError(f"{table.name}: the file is empty")
        names, titles, start = layout.header([row for row, _ in rows], table.reading.has_header)
        lengths = sorted(len(row) for row, _ in rows[start:] if row[1:]) or [0]
        width = max(len(names), lengths[len(lengths) // 10])
        _check_width(table, width)
        above = rows[start - 1][1] if start else 0
        with TemporaryDirectory() as folder:  # as UTF-8 with one kind of line end, for DuckDB
            body = Path(folder, "body.csv")
            with body.open("w", encoding="utf-8", newline="\n") as copy:
                if separator == " ":
                    copy.writelines(map(layout.squeezed, chain(lines[above:], text)))
                else:
                    copy.writelines(lines[above:])
                    shutil.copyfileobj(text, copy)
            text.close()
            spare = _load_body(table, body, separator, width, above)
    except UnicodeError as error:
        advice = f"name its encoding with {option('encoding')}"
        raise DataError(f"{table.name}: {error}; {advice}") from None
    if titles:
        table.notes.append(f"passed over {counted(titles, 'line')} above the table")
    if not any(names):
        table.notes.append(f"there is no header, so the columns are column1 to column{width}")
    last_named = max((n for n in range(len(names)) if names[n]), default=width - 1)
    _drop_other_lines(table, names, width, last_named)
    _empty_uneven_rows(table, width, spare, last_named)
    if width > len(names) and _has_values(table.database, width - 1):  # as R's write.table has it
        names = [""] * (width - len(names)) + names
    table.settle(names + [""] * (width - len(names)))
    table.drop_total()


def _load_body(table: Table, body: Path, separator: str, width: int, above: int) -> int:
    """Returns the number of columns that were added, to hold the cells of overlong rows."""
    import duckdb

    for spare in (0, 4, min(width, 256) + 32):
        columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(width + spare))
        # An empty cell stays '', so that NULL marks only the cells that a short line lacks.
        query = (
            f"CREATE TABLE cells AS FROM read_csv({literal(str(body))}, columns = {{{columns}}}, "
            f"delim = {literal(separator)}, quote = '\"', escape = '\"', auto_detect = false, "
            "header = false, null_padding = true, parallel = false, nullstr = chr(1))"
        )
        try:
            table.database.execute(query)
            return spare
        except duckdb.InvalidInputException as error:
            if not (line := re.search(r"on Line: (\d+)", message := str(error))):
                raise
            number = int(line[1]) + above
        if not (overlong := re.search(r"Found: \d", message)):
            break
    cause = f"has more cells than the header's {width}" if overlong else "has a stray quote"
    cause = "is longer than 2 MB" if "Maximum line size" in message else cause
    raise DataError(f"{table.name}: line {number} {cause}")


def _drop_other_lines(table: Table, names: list[str], width: int, last_named: int) -> None:
    """Blank lines, remarks, and the header again where files were joined.

    Rows of bare separators inside the table stay, so that predictions line up with the file.
    """
    run = table.database.execute
    joined = f"trim(concat({', '.join(f'c{place}' for place in range(width))}), ' \t\x1a')"
    run(f"DELETE FROM cells WHERE c{last_named} IS NULL AND ({joined} = '' OR c0 LIKE '#%')")
    if last_named > 1:
        last_row = "SELECT max(rowid) FROM cells WHERE c1 IS NOT NULL"
        ((footer,),) = run(f"DELETE FROM cells WHERE rowid > ({last_row})").fetchall()
        if footer:
            table.notes.append(f"passed over {counted(footer, 'line')} below the table")
    if run(f"FROM cells WHERE trim(c0) = '' AND {joined} = '' LIMIT 1").fetchall():
        filled = f"SELECT coalesce(max(rowid), -1) FROM cells WHERE {joined} != ''"
        run(f"DELETE FROM cells WHERE rowid > ({filled})")
        ((blank,),) = run(f"SELECT count(*) FROM cells WHERE {joined} = ''").fetchall()
        if blank:
            table.warn(f"{counted(blank, 'row')} with no cell filled in, kept in place")
    if not all(map(layout.is_value, filter(None, names))):
        same = (f"trim(c{n}, ' \ufeff') = {literal(name)}" for n, name in enumerate(names[:50]))
        ((repeats,),) = run(f"DELETE FROM cells WHERE {' AND '.join(same)}").fetchall()
        if repeats:
            table.notes.append(f"passed over {counted(repeats, 'repeat')} of the header")


def _empty_uneven_rows(table: Table, width: int, spare: int, last_named: int) -> None:
    """The cells of a row with too few or too many may be in the wrong columns."""
    run, extra = table.database.execute, [f"c{place}" for place in range(width, width + spare)]
    uneven = " OR ".join([f"c{last_named} IS NULL", *(f"trim({cell}) != ''" for cell in extra)])
    if not run(f"FROM cells WHERE {uneven} LIMIT 1").fetchall():
        return
    marked = run(
        f"SELECT coalesce({uneven}, false) AS bad, c{last_named} IS NULL AS short FROM cells "
        "ORDER BY rowid"
    ).fetchnumpy()
    (bad,), short = marked["bad"].nonzero(), marked["short"]
    rows = listed((f"row {n + 1} has {'fewer' if short[n] else 'more'}" for n in bad), MOST_NAMED)
    problem = f"{rows} cells than the header's {last_named + 1}"
    if not table.reading.tolerates(len(bad), len(short)):
        raise DataError(f"{table.name}: {problem}; {option('skip_bad', True)} skips such rows")
    table.warn(f"{problem}: passed over")
    table.bad = set(bad.tolist())
    run(f"UPDATE cells SET {', '.join(f'c{n} = NULL' for n in range(width))} WHERE {uneven}")


def _has_values(database: DuckDBPyConnection, place: int) -> bool:
    return bool(database.execute(f"FROM cells WHERE trim(c{place}) != '' LIMIT 1").fetchall())


def _check_width(table: Table, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{table.name}: a table has at most {MAX_COLUMNS:,} columns, not {width:,}")
