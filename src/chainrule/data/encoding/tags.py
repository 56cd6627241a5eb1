"""Targets of which an image may have any number: in one column, or in a column each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from .. import DataError, Dataset, Images, Table
from ..stored import Stored
from ..tables import Levels, match_levels, spelling_groups
from ..wording import counted, listed

SEPARATORS = "|;, "


class Tags(Stored, frozen=True):
    """With no ``column``, each label is the name of a column of 0 and 1."""

    column: str | None
    labels: tuple[str, ...]
    separator: str = "|"

    def __post_init__(self) -> None:
        if len(self.separator) != 1:
            raise ValueError("the tags need one character to separate them")

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,) if self.column else self.labels

    @property
    def size(self) -> int:
        return len(self.labels)

    def decide(self, answers: Array) -> Array:
        return np.asarray(answers >= 0.5)

    def named(self, marks: Array) -> list[str]:
        """The tags that one row of ``marks`` stands for."""
        return [self.labels[place] for place in np.flatnonzero(marks)]

    def told(self, marks: Array) -> str:
        return ", ".join(self.named(marks)) or "no tag"

    def read(self, dataset: Dataset) -> Array:
        """A row of 0 and 1 for each sample; NaN where a tag's own column is empty."""
        if not isinstance(dataset, Images) or (table := dataset.table) is None:
            raise DataError(f"{dataset.name}: the tags must come from a table that names images")
        if self.column is None:
            if (marks := as_marks(table, self.labels)) is None:
                raise DataError(f"{table.name}: {listed(self.labels)} must hold only 0 and 1")
            return marks
        levels = table.levels(table.column(self.column), frozenset({""}))
        cells = [split(text, self.separator) for text in levels.texts]
        tags = sorted({tag for cell in cells for tag in cell})
        places = dict(zip(tags, match_levels(tags, self.labels), strict=True))
        if new := [tag for tag in tags if places[tag] < 0]:
            table.notes.append(f"the model has no tag {listed(new, 4)}: not scored")
        marks = np.zeros((len(cells) + 1, self.size + 1), np.float32)  # the last are for -1
        for row, cell in enumerate(cells):
            marks[row, [places[tag] for tag in cell]] = 1
        return np.asarray(marks[levels.codes, :-1])

    def known(self, truth: Array) -> Array:
        return np.flatnonzero(~np.isnan(truth).any(axis=1))

    def for_network(self, truth: Array, outputs: int, exclusive: bool) -> Array:
        return np.asarray(truth == 1).astype(np.uint8)

    def from_network(self, output: Array) -> Array:
        return output

    def __str__(self) -> str:
        return f"any of {counted(self.size, 'tag')}: {listed(self.labels, 10)}"


def split(cell: str, separator: str) -> list[str]:
    """Also of a list as Python prints it."""
    pieces = re.sub(r"^\[(.*)\]$", r"\1", cell).split(separator)
    return list(dict.fromkeys(tag for piece in pieces if (tag := piece.strip(" '\""))))


def tags_in(table: Table, column: str, asked: bool) -> Tags | None:
    """The column's tags, if its cells are lists: of several lengths, and of parts that recur.

    So neither "golden retriever" nor "tench, Tinca tinca" is a list, unless that is ``asked`` for.
    """
    texts = table.levels(column, frozenset({""})).texts
    separator = next((mark for mark in SEPARATORS if any(mark in text for text in texts)), "|")
    cells = [split(text, separator) for text in texts]
    uses = Counter(tag for cell in cells for tag in cell)
    recur = len(uses) < len(cells) if separator in ", " else max(uses.values(), default=0) > 1
    alone = any(len(cell) == 1 and uses[cell[0]] > 1 for cell in cells)
    mixed = len(set(map(len, cells))) > 1 and (
        alone or separator != " " or 2 * len(uses) < len(cells)
    )
    decimals = all(re.fullmatch(r"-?\d+(,\d+)?", text) for text in texts)
    if not asked and (decimals or not (recur and (mixed or separator in "|;"))):
        return None
    names = sorted(uses)
    merged = spelling_groups(Levels(names, np.repeat(range(len(names)), [uses[n] for n in names])))
    numbered = all(map(str.isdecimal, merged))
    return Tags(column, tuple(sorted(merged, key=int if numbered else str.casefold)), separator)


def as_marks(table: Table, names: Sequence[str]) -> Array | None:
    """The columns as 0, 1 and NaN; None if they hold anything else."""
    columns = []
    for name in names:
        levels = table.levels(table.column(name))
        places = match_levels(levels.texts, ("0", "1", "false", "true", "no", "yes"))
        if -1 in places:
            return None
        columns.append(levels.spread([place % 2 for place in places], np.nan))
    return np.stack(columns, axis=1).astype(np.float32)
