"""What each column of a table is: a number, a date, a category, or of no use."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Literal, TypeAlias

import numpy as np

from ..data.reading import Array
from ..data.tables import Levels, Table, spelling_groups
from ..data.tables.spellings import LOOKS_LIKE_DATE, readings
from .columns import Category, Column, Date, Number

Kind: TypeAlias = Literal["number", "date", "text"]

FEW = 12  # distinct values, up to which numbers may well be codes
_ID_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid|guid)|id[\s_.-].*|index|idx|row(\s?_?(names?|num(ber)?|id))?|no\.?|#"
    r"|unnamed: ?\d+|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_CODE_NAME = re.compile(r"(.*[\s_.-])?(number|num|no|nr|code|key|serial)\.?", re.IGNORECASE)


def kind_of(table: Table, name: str) -> Kind:
    """A few stray words do not make a column of numbers text: they are an error, with the row."""
    if table.is_plainly_numeric(name):
        return "number"
    cells = table.sample(name)
    if sum(bool(LOOKS_LIKE_DATE.match(cell)) for cell in cells) > 0.8 * len(cells):
        return "date"
    numeric = {cell for cell in set(cells) if readings(cell)}
    share = sum(cell in numeric for cell in cells) / max(1, len(cells))
    strays = len(set(cells)) - len(numeric)  # such as "<0.5"; many kinds of them mean codes
    return "number" if share >= (0.5 if len(numeric) > FEW >= 2 * strays else 0.98) else "text"


class Survey:
    """Learns from ``rows`` alone. ``numeric`` and ``categorical`` overrule its judgement."""

    def __init__(
        self, table: Table, rows: Array, numeric: Collection[str], categorical: Collection[str]
    ) -> None:
        self.table, self.rows, self.numeric, self.categorical = table, rows, numeric, categorical

    def column(self, name: str, alone: bool) -> Column | str:
        """The column's encoding, or the reason to leave it out."""
        if name in self.categorical:
            return self._category(name, forced=True)
        kind = "number" if name in self.numeric else kind_of(self.table, name)
        if kind == "text":
            return self._category(name, forced=False)
        values, order = (
            self.table.dates(name) if kind == "date" else (self.table.numbers(name), None)
        )
        training = values[self.rows]
        if np.isnan(training).all():
            return "empty"
        if training.min() == training.max():  # never so with NaN, whose flag may tell something
            return "constant"
        if kind == "date":
            return Date.learn(name, training, order)
        if name not in self.numeric and not (values % 1 > 0).any():
            if _ID_NAME.fullmatch(name):
                return self._category(name, forced=False)
            if not alone and self._identifies(name, values[~np.isnan(values)]):
                return "identifier"
        return Number.learn(name, training)

    def _category(self, name: str, forced: bool) -> Category | str:
        found = self.table.levels(name)
        levels = Levels(found.texts, found.codes[self.rows])
        filled, distinct = np.count_nonzero(levels.codes >= 0), np.count_nonzero(levels.counts())
        if not forced and (distinct > FEW or distinct == len(self.rows)):
            cells = self.table.sample(name)
            wordy = sum(cell.count(" ") for cell in cells) >= 3 * len(cells)
            if distinct > filled / (5 if wordy or _ID_NAME.fullmatch(name) else 2):
                if any(readings(cell) for cell in cells) and not _ID_NAME.fullmatch(name):
                    return "numbers mixed with text"
                return "free text" if wordy else "identifier"
        if not filled:
            return "empty"
        if filled == len(self.rows) and len(spelling_groups(levels)) == 1:
            return "constant"
        return Category.learn(name, levels)

    def _identifies(self, name: str, wholes: Array) -> bool:
        """Nearly all distinct and named like a code, or else counting the rows, but not years."""
        if len(wholes) <= 20 and name != self.table.index:
            return False
        distinct = np.unique(wholes)
        if _CODE_NAME.fullmatch(name) or name == self.table.index:
            return len(distinct) > 0.9 * len(wholes)
        return (
            len(distinct) == len(wholes) == np.ptp(distinct) + 1 and not 1500 < distinct[0] < 2100
        )
