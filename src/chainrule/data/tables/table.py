"""A table whose columns can be read as numbers, dates or categories."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..reading import Array, DataError, Reading, listed, suggestion
from . import spellings
from .levels import Levels
from .spellings import MISSING, MISSING_NUMBER, TOTALS, AmbiguousNumber, folded, name_key, tidy

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_COLUMNS = 50_000
LARGEST = 1e100  # whose square still fits a float, as a variance needs
_SAMPLED_CELLS = 5_000
_CELLS_AT_ONCE = 1 << 20


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Table:
    """Rows keep the order of the file. Messages count them from 1, below the header."""

    def __init__(self, name: str, database: DuckDBPyConnection, reading: Reading) -> None:
        self.name, self.database, self.reading = name, database, reading
        self.notes: list[str] = []
        self.mark: str | None = None
        self.doubts_points = False  # where semicolons separate cells, 1.234 may be over a thousand
        self._plain: dict[int, Array | None] = {}

    def settle(self, names: Sequence[str], types: Sequence[str] = ()) -> None:
        """Call this once ``cells`` is loaded, with what ``stored_as`` is to say of each column."""
        self.names = [tidy(name) or f"column{place + 1}" for place, name in enumerate(names)]
        # pandas and R write their row names as a first column with no name.
        self.index = self.names[0] if any(names) and not tidy(names[0]) else None
        self._places = {name: place for place, name in enumerate(self.names)}
        self._types = dict(enumerate(types))
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise DataError(f"{self.name}: more than one column is called {repeated[0]!r}")
        ((self._rows,),) = self.database.execute("SELECT count(*) FROM cells").fetchall()
        if not self._rows:
            raise DataError(f"{self.name}: there are no rows below the header")
        query = (
            f"SELECT {self._columns(1000)} FROM cells LIMIT {max(5, _SAMPLED_CELLS // len(names))}"
        )
        sample = self.database.execute(query).fetchall()
        texts = (cell for row in sample for cell in row if isinstance(cell, str))
        self.mark = self.reading.decimal or spellings.decimal_mark(texts) or self.mark

    def _columns(self, most: int) -> str:
        return ", ".join(f"c{place}" for place in range(min(most, len(self.names))))

    def checksums(self) -> Array:
        """A number for each row, which is the same for copies."""
        query = f"SELECT hash(concat_ws(',', {self._columns(1000)})) AS checksum FROM cells"
        return np.asarray(self.database.execute(query).fetchnumpy()["checksum"])

    def drop_total(self) -> None:
        """A last row that is called a total, and does add up a column, is no sample."""
        where = "FROM cells WHERE rowid = (SELECT max(rowid) FROM cells)"
        (last,) = self.database.execute(f"SELECT {self._columns(8)} {where}").fetchall()
        if len(self) < 3 or not any(folded(str(cell)).rstrip(":") in TOTALS for cell in last):
            return
        for name in self.names:
            with suppress(DataError):
                *above, total = self.numbers(name)
                if total and np.isclose(np.nansum(above), total, rtol=1e-3, atol=0):
                    self.database.execute(f"DELETE {where}")
                    self._rows, self._plain = self._rows - 1, {}
                    self.notes.append("passed over the last row, which holds totals")
                    return

    def __len__(self) -> int:
        return int(self._rows)

    def row(self, number: int) -> dict[str, str]:
        """One row's cells as text, by column; the first row is 0."""
        query = "SELECT COLUMNS(*)::VARCHAR FROM cells ORDER BY rowid LIMIT 1 OFFSET ?"
        (cells,) = self.database.execute(query, [number]).fetchall()
        return {name: tidy(cell or "") for name, cell in zip(self.names, cells, strict=True)}

    def find(self, wanted: str) -> str | None:
        """The column of this name, whatever its letter case and spacing."""
        if wanted in self._places:
            return wanted
        return self._by_key.get(name_key(wanted))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        keys = Counter(map(name_key, self.names))
        return {key: name for name in self.names if keys[key := name_key(name)] == 1}

    def column(self, wanted: str) -> str:
        if (name := self.find(wanted)) is None:
            hint = suggestion(wanted, self.names)
            raise DataError(f"{self.name}: there is no column {wanted!r}; {hint}")
        return name

    def target(self, wanted: str | None) -> str:
        if wanted is None:
            names = listed(self.names, 12)
            raise DataError(f"{self.name}: name the column to predict with --target: {names}")
        return self.column(str(wanted))

    def stored_as(self, name: str) -> str | None:
        """``"number"``, ``"truth"`` or ``"text"``, where the file has types."""
        return self._types.get(self._places[name])

    def fault(self, name: str, levels: Levels, level: int, problem: str) -> DataError:
        row, text = levels.first_row(level) + 1, levels.texts[level][:60]
        return DataError(f"{self.name}: row {row} of column {name!r} is {text!r}, {problem}")

    def levels(self, name: str, missing: frozenset[str] = MISSING) -> Levels:
        cell, run = f"c{self._places[name]}::VARCHAR", self.database.execute
        run(f"CREATE OR REPLACE TABLE texts AS SELECT DISTINCT {cell} AS text FROM cells")
        texts = [text or "" for (text,) in run("FROM texts").fetchall()]
        pairs = run(
            "SELECT cells.rowid AS row, texts.rowid AS code FROM cells "
            f"JOIN texts ON {cell} IS NOT DISTINCT FROM text"
        ).fetchnumpy()
        codes = np.asarray(pairs["code"])[np.argsort(pairs["row"], kind="stable")]
        return Levels.of(texts, codes, missing)

    def numbers(self, name: str) -> Array:
        """The column as float64, with NaN where a cell is missing."""
        values = self._plain_numbers(self._places[name])
        if values is not None:
            return values
        levels, found = self.levels(name), []
        mark = self.reading.decimal or spellings.decimal_mark(levels.texts) or self.mark
        for level, text in enumerate(levels.texts):
            try:
                found.append(number := spellings.as_number(text, mark, self.doubts_points))
            except AmbiguousNumber:
                problem = "whose mark may be for decimals or thousands; give the decimal mark: "
                raise self.fault(
                    name, levels, level, problem + "--decimal , or --decimal ."
                ) from None
            if number is None or abs(number) > LARGEST:
                problem = "which is not a number" if number is None else "which is too large"
                raise self.fault(name, levels, level, problem)
        return levels.spread(found, np.nan)

    def sample(self, name: str) -> list[str]:
        """Up to 1,000 cells that are not missing, from all over the column."""
        cell = f"c{self._places[name]}::VARCHAR"
        query = (
            f"SELECT {cell} FROM cells WHERE NOT {_missing(cell)} ORDER BY hash(rowid) LIMIT 1000"
        )
        return [tidy(text) for (text,) in self.database.execute(query).fetchall()]

    def is_plainly_numeric(self, name: str) -> bool:
        return self._plain_numbers(self._places[name]) is not None

    def _plain_numbers(self, place: int) -> Array | None:
        """The quick way, for columns that hold only bare numbers. Neighbours are read with it."""
        if place not in self._plain:
            width, typed = max(1, min(256, _CELLS_AT_ONCE // len(self))), self._is_typed(place)
            near = range(len(self.names))[place // width * width :][:width]
            places = [at for at in near if self._is_typed(at) == typed]
            # As one long column: DuckDB plans an expression for each of many columns slowly.
            cells = ", ".join(f"c{at}{'::DOUBLE' * typed}" for at in places)
            number = "coalesce(cell, 'nan'::DOUBLE)" if typed else self._cast("cell")
            query = f"SELECT {number} AS number FROM (SELECT unnest([{cells}]) AS cell FROM cells)"
            block = np.asarray(self.database.execute(query).fetchnumpy()["number"])
            if len(self._plain) * len(self) > 4 * _CELLS_AT_ONCE:
                self._plain = {}
            for at, values in zip(places, block.reshape(len(self), -1).T.copy(), strict=True):
                self._plain[at] = None if (np.abs(values) > LARGEST).any() else values
        return self._plain[place]

    def _is_typed(self, place: int) -> bool:
        return self._types.get(place) == "number"

    def _cast(self, cell: str) -> str:
        """SQL for a cell's number: NaN if it is missing, and infinity if it needs a closer look."""
        text = f"replace({cell}, '_', 'x')"  # DuckDB would read 1_000
        if self.mark == ",":
            text = f"replace(replace({text}, '.', 'x'), ',', '.')"
        elif self.doubts_points and self.mark is None:
            text = f"replace({text}, '.', 'x')"
        otherwise = f"if({_missing(cell)}, 'nan'::DOUBLE, 'inf'::DOUBLE)"
        return f"coalesce(TRY_CAST({text} AS DOUBLE), {otherwise})"

    def dates(self, name: str, usual_order: str | None = None) -> tuple[Array, str | None]:
        """Seconds since 1970, NaN where missing; and the order of day and month, if it mattered."""
        cell = f"trim(c{self._places[name]}::VARCHAR)"
        slashed = rf"regexp_replace({cell}, '[-/., ]+', '/', 'g')"
        iso = rf"regexp_replace(replace({cell}, '/', '-'), '^(\d+)[-.](\d+)$', '\1-\2-01')"
        iso = rf"regexp_replace({iso}, '^(\d+)\.(\d+)\.', '\1-\2-')"
        orders = [self.reading.dates] if self.reading.dates else list(spellings.DATE_FORMATS)
        readings = (
            rf"CASE WHEN {_missing(cell)} THEN 'nan'::DOUBLE ELSE coalesce("
            rf"if(regexp_matches({cell}, '^\d{{4}}'), epoch(TRY_CAST({iso} AS TIMESTAMP)), "
            rf"epoch(try_strptime({slashed}, {spellings.DATE_FORMATS[order]}))), 'inf'::DOUBLE) "
            f'END AS "{order}"'
            for order in orders
        )
        columns = self.database.execute(f"SELECT {', '.join(readings)} FROM cells").fetchnumpy()
        found = {order: np.asarray(seconds) for order, seconds in columns.items()}
        fitting = [order for order in orders if not np.isinf(found[order]).any()]
        if not fitting:
            failed = min((np.isinf(seconds) for seconds in found.values()), key=np.count_nonzero)
            problem = "which is not a date written like the others"
        elif len(fitting) == 1:
            return found[fitting[0]], fitting[0]
        elif not (failed := np.abs(np.subtract(*found.values())) > 0).any():
            return found[fitting[0]], None
        elif usual_order:
            return found[usual_order], usual_order
        else:
            problem = "which reads two ways; say --dates day-first or --dates month-first"
        levels = self.levels(name)
        raise self.fault(name, levels, levels.codes[failed.argmax()], problem)


def _missing(cell: str) -> str:
    marks = ", ".join(map(literal, sorted(MISSING_NUMBER)))
    return f"({cell} IS NULL OR lower(trim({cell})) IN ({marks}))"
