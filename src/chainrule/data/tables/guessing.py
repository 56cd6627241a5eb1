"""What a column holds and how it is spelled, judged from its cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from msgspec.structs import replace

from ...arrays import Array
from ..wording import listed, option
from . import units
from .levels import Levels
from .spellings import LOOKS_LIKE_DATE, MISSING, Spelling, decimal_mark, readings
from .table import Table

Kind: TypeAlias = Literal["number", "date", "text"]

FEW = 12  # distinct values, up to which numbers may well be codes
YEAR = 365.2425 * 86_400
_NINES = re.compile(r"-?9{2,}([0-8]|\.9+)?|-9")


def _are_dates(table: Table, cells: list[str]) -> bool:
    alike = [cell for cell in cells if LOOKS_LIKE_DATE.match(cell)]
    return len(alike) > 0.8 * len(cells) and table.count_dates(alike) > 0.8 * len(cells)


def _mostly(fits: Callable[[str], object], cells: list[str]) -> bool:
    """A few stray words, such as "<0.5", are bad cells. Many kinds of them mean codes."""
    fitting = {cell for cell in set(cells) if fits(cell)}
    strays = [cell for cell in cells if cell not in fitting]
    varied = len(fitting) > FEW >= 2 * len(set(strays))
    return bool(fitting) and len(strays) <= (0.5 if varied else 0.02) * len(cells)


def _one_unit(cells: list[str]) -> str:
    """The unit that nearly all cells have, if they have any."""
    found = Counter(unit for cell in cells if (unit := units.split_unit(cell)[1]))
    unit, count = found.most_common(1)[0] if found else ("", 0)
    usual = count >= max(0.95 * found.total(), len(cells) / 2)
    return (
        unit if usual and _mostly(lambda cell: readings(units.split_unit(cell)[0]), cells) else ""
    )


def kind_and_unit(table: Table, name: str) -> tuple[Kind, str]:
    """The first rule that fits decides."""
    if table.is_plainly_numeric(name):
        return "number", ""
    cells = table.sample(name)
    if _are_dates(table, cells):
        return "date", ""
    if unit := _one_unit(cells):
        return "number", unit
    if _mostly(lambda cell: units.as_seconds(cell) is not None, cells):
        return "number", units.clock_of(cells)
    if _mostly(readings, cells):
        return "number", ""
    return "text", ""


def learn_numbers(table: Table, name: str, unit: str, as_written: bool) -> tuple[Array, Spelling]:
    """The column and its spelling. ``as_written`` takes no number for a missing one."""
    spelling = Spelling(table.mark, table.separator or "", unit)
    if table.stored_as(name) != "number" and (unit or not table.is_plainly_numeric(name)):
        cells = [units.split_unit(cell)[0] for cell in table.sample(name)]
        mark = table.reading.decimal or decimal_mark(cells) or table.mark
        grouped = any({".": ",", ",": "."}.get(mark or "", "\n") in cell for cell in cells)
        spelling = Spelling(mark, None if grouped else spelling.separator, unit)
    values = table.numbers(name, spelling)
    if unit in units.CLOCKS:
        table.notes.append(f"{name}: read as times ({unit}), in seconds")
    elif not as_written and (found := _stand_ins(values)):
        shown = listed(f"{value:.10g}" for value in found)
        table.notes.append(f"{name}: {shown} is taken as missing; {option('numeric')} keeps it")
        spelling = replace(spelling, stand_ins=found)
        values = table.numbers(name, spelling)
    return values, spelling


def learn_dates(table: Table, name: str) -> tuple[Array, str | None, Spelling]:
    """The column, the order of day and month if it mattered, and the rest of its spelling."""
    spelling = Spelling(last_year=_last_year(table.short_years(name)), zoned=table.has_zones(name))
    seconds, order = table.dates(name, None, spelling)
    if found := _stand_in_dates(seconds):
        shown = listed(np.array(found).astype("datetime64[s]").astype("datetime64[D]"))
        table.notes.append(f"{name}: {shown} is taken as missing")
        seconds = np.where(np.isin(seconds, found), np.nan, seconds)
    if len(known := seconds[~np.isnan(seconds)]):  # later files get the century around these
        middle = 1970 + (known.min() + known.max()) / 2 / YEAR
        if not table.short_years(name) or np.ptp(known) < 90 * YEAR:
            spelling = replace(spelling, last_year=int(np.clip(middle + 50, 100, 9999)))
    return seconds, order, replace(spelling, stand_ins=found)


def _last_year(short_years: list[int]) -> int:
    """The end of the hundred years that keep these closest together; in a tie, near 2035."""
    years = np.array(short_years or [0])
    return min(range(1999, 2069), key=lambda last: (np.ptp((last - years) % 100), abs(last - 2035)))


def _stand_ins(values: Array) -> tuple[float, ...]:
    """Values at either end that look like a code, and lie far from all others."""
    known = values[~np.isnan(values)]
    distinct, counts = np.unique(known, return_counts=True)
    ends = {(float(distinct[n]), int(counts[n])) for n in range(-3, 3) if len(distinct) > 3}
    nines = {value for value, _ in ends if _NINES.fullmatch(f"{value:.12g}")}
    round_ones = {value for value, _ in ends if value == -1 or (value < 0 and value % 100 == 0)}
    suspects = {v: n for v, n in ends if v in nines | round_ones or (n >= 3 and abs(v) >= 99)}
    rest = distinct[~np.isin(distinct, list(suspects))]
    if not suspects or len(rest) < 3:
        return ()
    span, varied = np.ptp(rest), len(rest) > FEW
    quartiles = np.percentile(known[~np.isin(known, list(suspects))], [25, 75])

    def is_stand_in(value: float, count: int) -> bool:
        gap = max(rest[0] - value, value - rest[-1])
        all_nines = value in nines and gap > (2 if count > 1 else 5) * span
        far = varied and gap > (2 if value < 0 else 10) * span  # -200, 65535
        only_negative = varied and count > 1 and value <= -99 and rest[0] >= 0
        return bool(all_nines or far or (only_negative and gap > np.ptp(quartiles) / 2))

    return tuple(sorted(value for value, count in suspects.items() if is_stand_in(value, count)))


def _stand_in_dates(seconds: Array) -> tuple[float, ...]:
    """Such as 9999-12-31, 1900-01-01 or 1970-01-01: at the turn of a year, and decades away."""
    distinct = np.unique(seconds[~np.isnan(seconds)])
    ends = np.unique([*distinct[:2], *distinct[-2:]])
    days = ends.astype("datetime64[s]").astype("datetime64[D]").astype(str).tolist()
    turns = ("-01-01", "-12-30", "-12-31", "9999-09-09")
    suspects = [end for end, day in zip(ends.tolist(), days, strict=True) if day.endswith(turns)]
    rest = distinct[~np.isin(distinct, suspects)]
    if len(rest) < 3:
        return ()
    far = max(20 * YEAR, np.ptp(rest) / 2)
    return tuple(end for end in suspects if not rest[0] - far < end < rest[-1] + far)


def learn_levels(table: Table, name: str) -> Levels:
    levels = table.levels(name, frozenset({""}))
    return levels.without(_missing_marks(levels.texts))


def _missing_marks(texts: list[str]) -> frozenset[str]:
    """NA is North America beside EU or APAC, and Na is sodium beside Cl."""
    for mark, codes in (("NA", r"[A-Z]{2}|APAC|EMEA|LATAM"), ("Na", r"[A-Z][a-z]")):
        if mark in texts and all(len(text) <= 5 for text in texts):
            others = (text for text in texts if text.lower() not in (*MISSING, "no", "ok"))
            if any(re.fullmatch(codes, text) for text in others):
                return MISSING - {"na"}
    return MISSING
