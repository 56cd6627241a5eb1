"""The thresholds at which a target jumps, found by growing a small decision tree.

A smooth network can only approach a rule such as "above 6", while a tree finds its very place.
"""

from __future__ import annotations

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...arrays import Array

LEAST_GAIN = 12.0  # in variances of the node's target; chance alone seldom gives as much
LEAST_LEAF = 3
MOST_INPUTS, MOST_TARGETS, MOST_CELLS = 128, 8, 1 << 21


class _Split(NamedTuple):
    gain: float
    input: int
    threshold: float
    order: Array  # the node's rows, sorted by each input: (inputs, rows)


def find_steps(x: Array, y: Array, numbers: Array, most: int) -> list[tuple[int, float]]:
    """Up to ``most`` pairs of an input among ``numbers`` and a threshold, the weightiest first.

    ``y`` has a column for each quantity or class. The rows must be in no particular order.
    """
    y = y[:, np.argsort(-y.var(axis=0), kind="stable")[:MOST_TARGETS]].astype(np.float32)
    related = np.square(x.T @ (y - y.mean(axis=0))).sum(axis=1)
    inputs = np.argsort(-related, kind="stable")[:MOST_INPUTS]
    rows = MOST_CELLS // (len(inputs) * y.shape[1])
    x, y = np.ascontiguousarray(x[:rows, inputs].T), y[:rows]

    leaves = _best_split(x, y, np.argsort(x, axis=1, kind="stable"))
    steps: dict[tuple[int, float], None] = {}
    for _ in range(3 * most):  # splits on categories count for the tree, but give no step
        if not leaves or len(steps) == most:
            break
        leaves.sort(key=attrgetter("gain"))
        _, place, threshold, order = leaves.pop()
        if inputs[place] in numbers:
            steps[int(inputs[place]), threshold] = None
        above = (x[place] > threshold)[order]
        for side in (above, ~above):
            leaves += _best_split(x, y, order[side].reshape(len(x), -1))
    return list(steps)


def _best_split(x: Array, y: Array, order: Array) -> list[_Split]:
    """The split that lowers the squared error most, if there is one that clearly does."""
    count = order.shape[1]
    if count < 3 * LEAST_LEAF:
        return []
    values, left = np.take_along_axis(x, order, axis=1), np.arange(1, count, dtype=np.float32)
    gains, variance = np.zeros((len(x), count - 1), np.float32), 0.0
    for target in y.T:
        centred = target - target[order[0]].mean()
        gains += np.square(centred[order[:, :-1]].cumsum(axis=1))
        variance += float(centred[order[0]].var())
    gains *= count / (left * (count - left)) * (np.minimum(left, count - left) >= LEAST_LEAF)
    middles = (values[:, :-1] + values[:, 1:]) / 2
    gains *= (values[:, :-1] < middles) & (middles < values[:, 1:])
    at = np.unravel_index(gains.argmax(), gains.shape)
    clear = gains[at] > LEAST_GAIN * variance > 1e-9
    return [_Split(float(gains[at]), int(at[0]), float(middles[at]), order)] if clear else []
