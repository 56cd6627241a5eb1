"""What each column of a table becomes: a number, a date, a category, or nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ...arrays import Array
from ..reading import DataError
from ..tables import Levels, Table, spelling_groups
from ..tables.guessing import FEW, kind_and_unit, learn_dates, learn_levels, learn_numbers
from ..tables.spellings import readings
from ..tables.units import split_unit
from ..wording import listed
from .columns import CONTACT, RARE, Category, Column, Date, Number
from .table_inputs import TableInputs

# A name is only a hint: each of these counts when the values agree with it.
_ID_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid|guid|key|serial|code[\s_.-](number|no))\.?|id[\s_.-].*"
    r"|unnamed: ?\d+|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_COUNTER_NAME = re.compile(
    r"(.*[\s_.-])?(number|num|no|nr|code|#)\.?|index|idx|row\s?_?(names?|num(ber)?|id)?", re.I
)
_CONTACT_NAME = re.compile(
    r"(.*[\s_.-])?((tele)?phone|tel|mobile|fax|address|(sur|(first|last|full)[\s_.-]?)name)"
    r"([\s_.-]?(number|no|\d))?",
    re.IGNORECASE,
)


def _are_contacts(cells: list[str]) -> bool:
    """Not amounts such as 120 500 000, which are spaced like a telephone number."""
    found = (cell for cell in cells if CONTACT.search(cell[:200]))
    return sum(cell[0] in "+0(" or not readings(cell) for cell in found) > len(cells) / 2


def describe_left_out(reasons: Mapping[str, str]) -> str:
    return listed((f"{name} ({reason})" for name, reason in reasons.items()), 12)


class ColumnTypes:
    """Learns from ``rows`` alone. ``numeric`` and ``categorical`` overrule its judgement."""

    def __init__(
        self, table: Table, rows: Array, numeric: Collection[str], categorical: Collection[str]
    ) -> None:
        self.table, self.rows = table, rows
        self.numeric = set(map(table.column, numeric))
        self.categorical = set(map(table.column, categorical))

    def inputs(self, targets: Sequence[str], left_out: dict[str, str]) -> TableInputs:
        """The encoding of all other columns. Useless ones join ``left_out``, with the reason."""
        table = self.table
        names = [name for name in table.names if name not in targets and name not in left_out]
        found = {name: self.column(name, alone=len(names) == 1) for name in names}
        left_out |= {name: reason for name, reason in found.items() if isinstance(reason, str)}
        if not (columns := tuple(c for c in found.values() if not isinstance(c, str))):
            why = f"; left out: {describe_left_out(left_out)}" if left_out else ""
            cause = "there is no column to learn from beside the target"
            raise DataError(f"{table.name}: {cause}{why}")
        if table.has_header:
            return TableInputs(columns)
        return TableInputs(columns, len(table.names), tuple(targets))

    def column(self, name: str, alone: bool) -> Column | str:
        """The column's encoding, or the reason to leave it out."""
        if name in self.categorical:
            return self._category(name, forced=True)
        (kind, unit), forced = kind_and_unit(self.table, name), name in self.numeric
        if kind == "text" and not forced:
            return self._category(name, forced=False)
        if is_date := kind == "date" and not forced:
            values, order, spelling = learn_dates(self.table, name)
        else:
            values, spelling = learn_numbers(self.table, name, unit, as_written=forced)
        training = values[self.rows]
        if np.isnan(training).all():
            return "empty"
        if training.min() == training.max():  # never so with NaN, whose flag may tell something
            return "constant"
        if is_date:
            return Date.learn(name, training, order, spelling)
        known = values[~np.isnan(values)]
        if not (forced or unit or (known % 1).any()):
            if _ID_NAME.fullmatch(name):
                return self._category(name, forced=False)
            if np.median(known) >= 1e6 and (
                _CONTACT_NAME.fullmatch(name) or _are_contacts(self.table.sample(name))
            ):
                return self._only_missing(name, np.isnan(training), "contact details")
            if not alone and self._identifies(name, known):
                return self._only_missing(name, np.isnan(training), "identifier")
        return Number.learn(name, training, spelling)

    def _levels(self, name: str) -> Levels:
        found = learn_levels(self.table, name)
        return Levels(found.texts, found.codes[self.rows])

    def _category(self, name: str, forced: bool) -> Category | str:
        levels, cells = self._levels(name), self.table.sample(name)
        filled, distinct = np.count_nonzero(levels.codes >= 0), np.count_nonzero(levels.counts())
        gaps = levels.codes < 0
        if not filled:
            return "empty"
        if _are_contacts(cells) or (
            _CONTACT_NAME.fullmatch(name) and distinct > FEW and not forced
        ):
            return self._only_missing(name, gaps, "contact details")
        if not forced and (distinct > FEW or distinct == len(self.rows)):
            wordy = sum(cell.count(" ") for cell in cells) >= 3 * len(cells)
            if distinct > filled / (5 if wordy or _ID_NAME.fullmatch(name) else 2):
                if all(split_unit(cell)[1] for cell in cells):
                    return self._only_missing(name, gaps, "numbers in several units")
                if any(readings(cell) for cell in cells) and not _ID_NAME.fullmatch(name):
                    return self._only_missing(name, gaps, "numbers mixed with text")
                return self._only_missing(name, gaps, "free text" if wordy else "identifier")
        if filled == len(self.rows) and len(spelling_groups(levels)) == 1:
            return "constant"
        category = Category.learn(name, levels)
        return (
            category if any(category.levels) else self._only_missing(name, gaps, "only rare values")
        )

    def _only_missing(self, name: str, gaps: Array, reason: str) -> Category | str:
        """Where the values are of no use, whether there is one may still be."""
        missing = int(gaps.sum())
        if min(missing, len(self.rows) - missing) < RARE:
            return reason
        self.table.notes.append(f"{name} ({reason}): only whether it is missing is an input")
        return Category(name, ("",), (missing / len(self.rows),))

    def _identifies(self, name: str, wholes: Array) -> bool:
        """Whether whole numbers are row numbers (but not years), or serial numbers."""
        distinct = np.unique(wholes)
        if len(distinct) <= 0.9 * len(wholes):
            return False
        named = bool(_COUNTER_NAME.fullmatch(name))
        if name == self.table.index or not (named or len(wholes) > 20) or len(distinct) < 2:
            return name == self.table.index
        if not named:
            counts_rows = len(distinct) == len(wholes) == np.ptp(distinct) + 1
            return counts_rows and not 1500 < distinct[0] < 2100
        step, low = np.median(np.diff(distinct)), distinct[0]
        dense = step <= (3 if len(distinct) == len(wholes) else 1)
        same_length = low >= 1e4 and len(f"{low:.0f}") == len(f"{distinct[-1]:.0f}")
        return bool(dense or (same_length and (low >= 1e6 or np.ptp(distinct) < low / 4)))
