"""The probability from which a rare class is predicted. At a half, it might never be."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...data.encoding.targets import Classes
from ..metrics.scores import DOMINANT


def needs_threshold(target: Classes, truth: Array) -> bool:
    return len(target.labels) == 2 and np.mean(truth == target.commonest) >= DOMINANT


def best_threshold(chances: Array, positive: Array) -> float | None:
    """The threshold with the highest F1, halfway between two of the ``chances``."""
    values, place = np.unique(chances.astype(float), return_inverse=True)
    if len(values) < 2 or not positive.any():
        return None
    # For a cut just below each value but the lowest:
    said, found = (np.bincount(place, w)[::-1].cumsum()[::-1][1:] for w in (None, positive))
    best = int(np.argmax(found / (said + positive.sum())))
    return float(values[best : best + 2].mean())
