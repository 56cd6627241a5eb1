"""What probabilities are worth at every threshold: ROC, precision-recall and calibration."""

from __future__ import annotations

import numpy as np

from ...arrays import Array

BINS = 10


def _counts(chances: Array, positive: Array) -> tuple[Array, Array]:
    """The true and the false positives, as the threshold falls past each distinct chance."""
    place = np.unique(-chances, return_inverse=True)[1]
    return np.bincount(place, positive).cumsum(), np.bincount(place, ~positive).cumsum()


def roc(chances: Array, positive: Array) -> tuple[Array, Array]:
    """The false and the true positive rate."""
    true, false = _counts(chances, positive)
    return np.r_[0, false / false[-1]], np.r_[0, true / true[-1]]


def precision_recall(chances: Array, positive: Array) -> tuple[Array, Array]:
    true, false = _counts(chances, positive)
    return true / (true + false), true / true[-1]


def average_precision(chances: Array, positive: Array) -> float:
    precision, recall = precision_recall(chances, positive)
    return float(precision @ np.diff(recall, prepend=0))


def calibration(chances: Array, positive: Array) -> tuple[Array, Array, Array]:
    """For each tenth of 0 to 1 that has samples: their mean chance, share of positives, count."""
    place = np.linspace(0, 1, BINS + 1)[1:-1].searchsorted(chances)
    said, found, count = (np.bincount(place, weights) for weights in (chances, positive, None))
    some = count > 0
    return said[some] / count[some], found[some] / count[some], count[some]


def calibration_error(chances: Array, positive: Array) -> float:
    said, found, count = calibration(chances, positive)
    return float(np.average(abs(said - found), weights=count))
