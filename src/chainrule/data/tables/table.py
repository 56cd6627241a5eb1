"""A table whose columns can be read as numbers, dates or categories."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array
from ...caching import cached_property
from ..reading import DataError, Reading
from ..wording import counted, listed, option, suggestion
from . import dates, spellings, units
from .levels import Levels
from .spellings import (
    MISSING,
    MISSING_NUMBER,
    PLAIN,
    TOTALS,
    AmbiguousNumber,
    Spelling,
    folded,
    name_key,
    tidy,
)

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_COLUMNS = 50_000
MOST_NAMED = 20  # bad cells or rows, in one message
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
        self.warnings: list[str] = []  # the notes that bear on whether a prediction is right
        self.bad: set[int] = set()  # rows with too few or too many cells
        self.mark: str | None = None
        self.separator: str | None = None
        self._plain: dict[tuple[int, str | None], Array | None] = {}

    def settle(self, names: Sequence[str], types: Sequence[str] = ()) -> None:
        """Finish loading ``cells``: name the columns, and give their types if the file has any."""
        self.rename(names)
        self._types = dict(enumerate(types))
        ((self._rows,),) = self.database.execute("SELECT count(*) FROM cells").fetchall()
        if not self._rows:
            raise DataError(f"{self.name}: there are no rows below the header")
        most = max(5, _SAMPLED_CELLS // len(names))
        query = f"SELECT {self._columns(1000)} FROM cells LIMIT {most}"
        sample = self.database.execute(query).fetchall()
        texts = (cell for row in sample for cell in row if isinstance(cell, str))
        self.mark = self.reading.decimal or spellings.decimal_mark(texts) or self.mark

    def rename(self, names: Sequence[str]) -> None:
        self.has_header = any(names)
        self.names = [tidy(name) or f"column{place + 1}" for place, name in enumerate(names)]
        # pandas and R write their row names as a first column with no name.
        self.index = self.names[0] if any(names) and not tidy(names[0]) else None
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            if not self.reading.has_header:
                raise DataError(
                    f"{self.name}: more than one column is called {repeated[0]!r}; "
                    f"{option('header', 'yes')} adds their places to the names, and "
                    f"{option('header', 'no')} reads the row as data"
                )
            self.names = [
                f"{n}_{at + 1}" if n in repeated else n for at, n in enumerate(self.names)
            ]
        self._places = {name: place for place, name in enumerate(self.names)}
        vars(self).pop("_by_key", None)

    def warn(self, note: str) -> None:
        self.notes.append(note)
        self.warnings.append(note)

    def _columns(self, most: int) -> str:
        return ", ".join(f"c{place}" for place in range(min(most, len(self.names))))

    def drop_total(self) -> None:
        """A last row that is called a total, and does add up a column, is no sample."""
        where = "FROM cells WHERE rowid = (SELECT max(rowid) FROM cells)"
        (last,) = self.database.execute(f"SELECT {self._columns(8)} {where}").fetchall()
        if len(self) < 3 or not any(folded(str(cell)).rstrip(":") in TOTALS for cell in last):
            return
        for name in self.names:
            with suppress(DataError):
                notes, warnings = list(self.notes), list(self.warnings)
                *above, total = self.numbers(name)
                self.notes, self.warnings = notes, warnings  # the word "Total" is no bad cell
                if total and np.isclose(np.nansum(above), total, rtol=1e-3, atol=0):
                    self.database.execute(f"DELETE {where}")
                    self._rows, self._plain = self._rows - 1, {}
                    self.notes.append("passed over the last row, which holds totals")
                    return

    def __len__(self) -> int:
        return int(self._rows)

    def row(self, number: int) -> dict[str, str]:
        """One row's cells as text, by column; the first row is 0."""
        one = f"SELECT {self._columns(len(self.names))} FROM cells ORDER BY rowid LIMIT 1"
        query = f"SELECT COLUMNS(*)::VARCHAR FROM ({one} OFFSET {number:d})"
        (cells,) = self.database.execute(query).fetchall()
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
            advice = f"name the column to predict with {option('target')}"
            raise DataError(f"{self.name}: {advice}: {listed(self.names, 12)}")
        return self.column(str(wanted))

    def stored_as(self, name: str) -> str | None:
        """``"number"``, ``"truth"`` or ``"text"``, where the file has types."""
        return self._types.get(self._places[name])

    def _pass_over(self, name: str, bad: Array, filled: int, problem: str) -> None:
        """Name the cells of the rows ``bad``: in a note if they are few, or else in an error."""
        levels = self.levels(name)
        shown = (f"{levels.texts[levels.codes[n]][:40]!r} in row {n + 1}" for n in bad[:MOST_NAMED])
        more = f" and {len(bad) - MOST_NAMED:,} more" * (len(bad) > MOST_NAMED)
        cells = f"{counted(len(bad), 'cell')} that cannot be read as {problem}"
        found = f"column {name!r} has {cells} ({', '.join(shown)}{more})"
        if not self.reading.tolerates(len(bad), filled):
            raise DataError(
                f"{self.name}: {found}; {option('skip_bad', True)} takes such cells as missing, "
                f"and in training {option('categorical')} takes the column as text"
            )
        self.warn(f"{found}: taken as missing")

    def _unclear(self, name: str, row: int, problem: str) -> DataError:
        levels = self.levels(name)
        text = levels.texts[levels.codes[row]][:60]
        return DataError(f"{self.name}: row {row + 1} of column {name!r} is {text!r}, {problem}")

    def levels(self, name: str, missing: frozenset[str] = MISSING) -> Levels:
        cell, run = f"c{self._places[name]}::VARCHAR", self.database.execute
        run(f"CREATE OR REPLACE TABLE texts AS SELECT DISTINCT {cell} AS text FROM cells")
        texts = [text or "" for (text,) in run("FROM texts ORDER BY rowid").fetchall()]
        pairs = run(
            "SELECT cells.rowid AS row, texts.rowid AS code FROM cells "
            f"JOIN texts ON {cell} IS NOT DISTINCT FROM text"
        ).fetchnumpy()
        codes = np.asarray(pairs["code"])[np.argsort(pairs["row"], kind="stable")]
        return Levels.of(texts, codes, missing)

    def numbers(self, name: str, spelling: Spelling = PLAIN) -> Array:
        """The column as float64, with NaN where a cell is missing."""
        mark = self.mark or (
            spelling.mark if spelling.separator in (None, self.separator) else None
        )
        values = None if spelling.unit else self._plain_numbers(self._places[name], mark)
        if values is None:
            values = self._written_numbers(name, spelling.unit, mark)
        return _without(values, spelling.stand_ins)

    def _written_numbers(self, name: str, unit: str, usual_mark: str | None) -> Array:
        levels, found = self.levels(name), []
        bare = (units.split_unit(text)[0] for text in levels.texts) if unit else levels.texts
        mark = self.reading.decimal or spellings.decimal_mark(bare) or usual_mark
        for level, text in enumerate(levels.texts):
            try:
                number = units.as_quantity(text, unit, mark, self.separator == ";")
            except AmbiguousNumber:
                problem = "whose mark may be for decimals or thousands; give the decimal mark: "
                problem += f"{option('decimal', ',')} or {option('decimal', '.')}"
                raise self._unclear(name, levels.first_row(level), problem) from None
            found.append(np.inf if number is None else number)
        values = levels.spread(found, np.nan)
        if len(bad := np.flatnonzero(abs(values) > LARGEST)):
            what = f"a finite number{f' ({unit})' * bool(unit)}"
            self._pass_over(name, bad, int((~np.isnan(values)).sum()), what)
            values[bad] = np.nan
        return values

    def sample(self, name: str) -> list[str]:
        """Up to 1,000 cells that are not missing, from all over the column."""
        cell = f"c{self._places[name]}::VARCHAR"
        query = (
            f"SELECT {cell} FROM cells WHERE NOT {_missing(cell)} ORDER BY hash(rowid) LIMIT 1000"
        )
        return [tidy(text) for (text,) in self.database.execute(query).fetchall()]

    def is_plainly_numeric(self, name: str) -> bool:
        return self._plain_numbers(self._places[name], self.mark) is not None

    def _plain_numbers(self, place: int, mark: str | None) -> Array | None:
        """The quick way, for columns that hold only bare numbers. Neighbours are read with it."""
        if (place, mark) not in self._plain:
            width, typed = max(1, min(256, _CELLS_AT_ONCE // len(self))), self._is_typed(place)
            near = range(len(self.names))[place // width * width :][:width]
            places = [at for at in near if self._is_typed(at) == typed]
            # As one long column: DuckDB plans an expression for each of many columns slowly.
            cells = ", ".join(f"c{at}{'::DOUBLE' * typed}" for at in places)
            number = "coalesce(cell, 'nan'::DOUBLE)" if typed else self._cast("cell", mark)
            found = self.database.execute(
                f"SELECT {number} AS number, at_cell FROM (SELECT unnest([{cells}]) AS cell, "
                f"rowid * {width} + unnest(range({len(places)})) AS at_cell FROM cells)"
            ).fetchnumpy()
            block = np.asarray(found["number"])[np.argsort(found["at_cell"], kind="stable")]
            if len(self._plain) * len(self) > 4 * _CELLS_AT_ONCE:
                self._plain = {}
            for at, values in zip(places, block.reshape(len(self), -1).T.copy(), strict=True):
                self._plain[at, mark] = None if (np.abs(values) > LARGEST).any() else values
        return self._plain[place, mark]

    def _is_typed(self, place: int) -> bool:
        return self._types.get(place) == "number"

    def _cast(self, cell: str, mark: str | None) -> str:
        """SQL for a cell's number: NaN if it is missing, and infinity if it needs a closer look."""
        text = f"replace({cell}, '_', 'x')"  # DuckDB would read 1_000
        if mark == ",":
            text = f"replace(replace({text}, '.', 'x'), ',', '.')"
        elif self.separator == ";" and mark is None:  # there 1.234 may be over a thousand
            text = f"replace({text}, '.', 'x')"
        otherwise = f"if({_missing(cell)}, 'nan'::DOUBLE, 'inf'::DOUBLE)"
        return f"coalesce(TRY_CAST({text} AS DOUBLE), {otherwise})"

    def dates(
        self, name: str, usual_order: str | None = None, spelling: Spelling = PLAIN
    ) -> tuple[Array, str | None]:
        """Seconds since 1970, NaN where missing; and the order of day and month, if it mattered."""
        cell = self._text(name)
        orders = [self.reading.dates] if self.reading.dates else dates.ORDERS
        readings = (
            f"if({_missing(cell)}, 'nan'::DOUBLE, "
            f"coalesce({dates.seconds(cell, order, spelling)}, 'inf'::DOUBLE)) AS \"{order}\""
            for order in orders
        )
        query = f"SELECT {', '.join(readings)} FROM cells ORDER BY rowid"
        found = {k: np.asarray(v) for k, v in self.database.execute(query).fetchnumpy().items()}
        failures = {order: np.isinf(seconds).sum() for order, seconds in found.items()}
        best, *rivals = (o for o in orders if failures[o] == min(failures.values()))
        order: str | None = best
        if rivals:
            differs = (found[best] != found[rivals[0]]) & ~np.isnan(found[best])
            if differs.any() and not usual_order:
                either = " or ".join(option("dates", order) for order in dates.ORDERS)
                problem = f"which reads two ways; say {either}"
                problem += f" (or, if it is no date, {option('categorical')})"
                raise self._unclear(name, int(differs.argmax()), problem)
            order = usual_order if differs.any() else None
        seconds = found[order or best]
        if len(bad := np.flatnonzero(np.isinf(seconds))):
            self._pass_over(name, bad, int((~np.isnan(seconds)).sum()), "a date like the others")
        if spelling.zoned is not None and spelling.zoned != self.has_zones(name):
            self.warn(f"{name}: only training or this table gives time zones; UTC is assumed")
        return _without(seconds, (np.inf, *spelling.stand_ins)), order

    def count_dates(self, cells: list[str]) -> int:
        """How many of these are dates, in either order of day and month."""
        either = ", ".join(dates.seconds("c", o, Spelling(zoned=True)) for o in dates.ORDERS)
        texts = ", ".join(literal(cell) for cell in cells if "\0" not in cell)
        query = f"SELECT count(coalesce({either})) FROM unnest([{texts}]::VARCHAR[]) AS given(c)"
        return int(self.database.execute(query).fetchall()[0][0])

    def short_years(self, name: str) -> list[int]:
        """The years that are written with two digits."""
        query = f"SELECT DISTINCT {dates.short_year(self._text(name))} FROM cells"
        return [year for (year,) in self.database.execute(query).fetchall() if year is not None]

    def has_zones(self, name: str) -> bool:
        query = f"SELECT 1 FROM cells WHERE {dates.has_zone(self._text(name))} LIMIT 1"
        return bool(self.database.execute(query).fetchall())

    def _text(self, name: str) -> str:
        return f"trim(c{self._places[name]}::VARCHAR)"


def _without(values: Array, stand_ins: Sequence[float]) -> Array:
    return np.where(np.isin(values, stand_ins), np.nan, values) if stand_ins else values


def _missing(cell: str) -> str:
    marks = ", ".join(map(literal, sorted(MISSING_NUMBER)))
    return f"({cell} IS NULL OR lower(trim({cell})) IN ({marks}))"
