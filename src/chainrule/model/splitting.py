"""Which rows train, validate and test. With groups, no group is on both sides of a split."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.reading import Array
from ..network.splits import split_rows


@dataclass(frozen=True)
class Splitter:
    """``classes`` and ``groups`` hold a number for every row of the data."""

    seed: int
    classes: Array | None
    groups: Array | None

    def split(self, rows: Array, fraction: float) -> tuple[Array, Array]:
        """The rows to keep, and those to hold out."""
        classes = None if self.classes is None else self.classes[rows]
        if self.groups is None:
            kept, held = split_rows(len(rows), fraction, self.seed, classes)
            return rows[kept], rows[held]
        _, first, group = np.unique(self.groups[rows], return_index=True, return_inverse=True)
        _, held = split_rows(len(first), fraction, self.seed, _usual(classes, group))
        chosen = np.isin(group, held)
        return rows[~chosen], rows[chosen]

    def can_split(self, rows: Array) -> bool:
        return len(rows) > 1 and (self.groups is None or bool(np.ptp(self.groups[rows])))

    def folds(self, rows: Array, of: int, wanted: int) -> list[tuple[Array, Array]]:
        """The first ``wanted`` of so many folds, each as the rows to keep and those to hold out."""
        folds, unused = [], rows
        for done in range(min(wanted, of - 1)):
            if self.can_split(unused):
                unused, held = self.split(unused, 1 / (of - done))
                folds.append(held)
        if folds and len(folds) < wanted:
            folds.append(unused)
        return [(np.setdiff1d(rows, held, assume_unique=True), held) for held in folds]


def _usual(classes: Array | None, group: Array) -> Array | None:
    """The commonest class in each group, by which the groups are stratified."""
    if classes is None:
        return None
    span = classes.max() + 1
    pairs, counts = np.unique(group * span + classes, return_counts=True)
    usual, order = np.zeros(group.max() + 1, np.int64), np.argsort(counts, kind="stable")
    usual[pairs[order] // span] = pairs[order] % span  # the last write, the largest count, stays
    return usual
