"""Scores by the overlap of what was predicted with what is true: for masks, and for tags."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Array

Z = 1.959964  # standard errors in half of a 95% interval


@dataclass(frozen=True)
class Overlap:
    """Counts of pixels or tags, with a row for each sample and a column for each class."""

    true: Array
    said: Array
    hits: Array

    def by_class(self) -> Array:
        """Dice, which is also F1, over all samples. NaN for a class neither there nor predicted."""
        return _dice(self.hits.sum(axis=0), (self.true + self.said).sum(axis=0))

    def by_sample(self) -> Array:
        return np.asarray(np.nanmean(_dice(self.hits, self.true + self.said), axis=1))

    def iou(self) -> Array:
        return np.asarray(self.by_class() / (2 - self.by_class()))

    def scores(self, name: str) -> dict[str, float]:
        """The mean over the classes, and a 95% interval from leaving out each sample in turn."""
        count, both, dice = len(self.hits), self.true + self.said, self.by_class()
        if not (present := ~np.isnan(dice)).any():
            return {name: 1.0}
        mean = float(dice[present].mean())
        if count < 3:
            return {name: mean}
        others = _dice(self.hits.sum(axis=0) - self.hits, both.sum(axis=0) - both)
        means = np.where(np.isnan(others), dice, others)[:, present].mean(axis=1)
        half = float(student(count - 1) * means.std() * (count - 1) ** 0.5)
        return {
            name: mean,
            f"{name}_low": max(0.0, mean - half),
            f"{name}_high": min(1.0, mean + half),
        }

    def if_always_said(self, cells: float) -> Array:
        """The Dice of each class that is scored, if it were predicted for all ``cells``."""
        true = self.true.sum(axis=0)[~np.isnan(self.by_class())]
        return np.asarray(2 * true / (true + cells))


def student(freedom: int) -> float:
    """Close to Student's t for a 95% interval."""
    return Z + 2.4 / (freedom - 1)


def _dice(hits: Array, both: Array) -> Array:
    return np.asarray(np.divide(2 * hits, both, out=np.full(both.shape, np.nan), where=both > 0))
