"""Shapley values: what each group of inputs adds to a score, averaged over orders of adding."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..equations.evaluator import Floats

MOST_ORDERS, MOST_ROWS = 64, 1024  # the rows are those scored, over all orders
AT_ONCE = 128


def shapley_values(score: Callable[[Floats], Floats], x: Floats, widths: Sequence[int]) -> Floats:
    """For the row ``x`` against zeros. A group's value is spread evenly over its inputs.

    They add up to ``score(x) − score(0)`` even if the score jumps, which no gradient shows.
    """
    groups, rng = len(widths), np.random.default_rng(0)
    group_of = np.repeat(np.arange(groups), widths)
    pairs = max(1, min(MOST_ORDERS, MOST_ROWS // groups) // 2)
    values = np.zeros(groups)
    for order in (rng.permutation(groups) for _ in range(pairs)):
        for turns in (order, groups - 1 - order):  # an order and its reverse balance each other
            added = np.array_split(np.arange(groups + 1), groups // AT_ONCE + 1)
            scores = [score(x * (turns[group_of] < some[:, None])) for some in added]
            values += np.diff(np.concatenate(scores))[turns]
    return np.asarray((values / (2 * pairs) / widths)[group_of])
