"""Which rows train, validate and test. With groups, no group is on both sides of a split."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...training.splits import split_rows


@dataclass(frozen=True)
class Splitter:
    """Each array has a number for every row. With ``times``, the latest are held out."""

    seed: int
    classes: Array | None
    groups: Array | None
    times: Array | None = None  # the same throughout a group
    known: Array | None = None  # whether the network was trained on it before: never held out

    def split(self, rows: Array, fraction: float) -> tuple[Array, Array]:
        """The rows to keep, and those to hold out."""
        if self.known is not None:
            held = replace(self, known=None).split(self._new(rows), fraction)[1]
            return np.setdiff1d(rows, held, assume_unique=True), held
        if self.times is not None:
            moments, sizes = np.unique(self.times[rows], return_counts=True)
            later = len(rows) - sizes.cumsum()[:-1]
            chosen = self.times[rows] > moments[abs(later - fraction * len(rows)).argmin()]
            return rows[~chosen], rows[chosen]
        classes = None if self.classes is None else self.classes[rows]
        if self.groups is None:
            kept, held = split_rows(len(rows), fraction, self.seed, classes)
            return rows[kept], rows[held]
        _, first, group = np.unique(self.groups[rows], return_index=True, return_inverse=True)
        _, held = split_rows(len(first), fraction, self.seed, _usual(classes, group))
        chosen = np.isin(group, held)
        return rows[~chosen], rows[chosen]

    def _new(self, rows: Array) -> Array:
        return rows if self.known is None else rows[~self.known[rows]]

    def can_split(self, rows: Array) -> bool:
        rows = self._new(rows)
        apart = self.groups if self.times is None else self.times
        return len(rows) > 1 and (apart is None or bool((apart[rows] != apart[rows[0]]).any()))

    def folds(self, rows: Array, of: int, wanted: int) -> list[tuple[Array, Array]]:
        """The first ``wanted`` of so many folds, each as the rows to keep and those to hold out."""
        if self.times is not None:
            return self._forward_folds(rows, of, wanted)
        folds, unused = [], self._new(rows)
        for done in range(min(wanted, of - 1)):
            if self.can_split(unused):
                unused, held = self.split(unused, 1 / (of - done))
                folds.append(held)
        if folds and len(folds) < wanted:
            folds.append(unused)
        return [(np.setdiff1d(rows, held, assume_unique=True), held) for held in folds]

    def _forward_folds(self, rows: Array, of: int, wanted: int) -> list[tuple[Array, Array]]:
        """Stretches of the later half, latest first, each judged after training on its past."""
        folds: list[tuple[Array, Array]] = []
        while len(folds) < wanted and self.can_split(rows):
            rows, held = self.split(rows, 1 / (2 * of - len(folds)))
            folds.append((rows, held))
        return folds


def first_times(times: Array, groups: Array) -> Array:
    """For each row, when its group began."""
    group = np.unique(groups, return_inverse=True)[1]
    first = np.full(group.max() + 1, np.inf)
    np.minimum.at(first, group, times)
    return first[group]


def _usual(classes: Array | None, group: Array) -> Array | None:
    """The commonest class in each group, by which the groups are stratified."""
    if classes is None:
        return None
    span = classes.max() + 1
    pairs, counts = np.unique(group * span + classes, return_counts=True)
    usual, order = np.zeros(group.max() + 1, np.int64), np.argsort(counts, kind="stable")
    usual[pairs[order] // span] = pairs[order] % span  # the last write, the largest count, stays
    return usual
