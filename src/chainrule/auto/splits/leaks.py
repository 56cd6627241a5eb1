"""Columns that restate the target, and so will hardly be known when it is to be predicted."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...data.encoding.columns import Category, Date
from ...data.encoding.table_inputs import Inputs, TableInputs
from ...data.wording import option
from .duplicates import row_keys

LEAST_ROWS, MOST_ROWS = 30, 5000
# The error of guessing from the row that is nearest in one column, over that of any row.
CLASS_ERROR, RANK_ERROR = 0.03, 0.003


def likely_leaks(inputs: Inputs, x: Array, truth: Array, rows: Array) -> tuple[str, ...]:
    """Columns that each give the target almost without error. ``rows`` hold no duplicates."""
    if not isinstance(inputs, TableInputs) or len(inputs.columns) < 2 or len(rows) < LEAST_ROWS:
        return ()
    rows = np.random.default_rng(0).permutation(rows)[:MOST_ROWS]  # a sorted file must not help
    targets, leaks = truth[rows].reshape(len(rows), -1).T, []
    test = _tells_class if truth.ndim == 1 else _tells_quantity
    for column, block in zip(inputs.columns, inputs.blocks().values(), strict=True):
        ordered = not isinstance(column, Category | Date)
        values = x[rows, block.start] if ordered else row_keys(x[rows, block])
        order = np.argsort(values, kind="stable")
        same = values[order][1:] == values[order][:-1]
        # Levels have no order, so only rows of one level are neighbours.
        ordered &= same.mean() < 0.9
        near = np.full(len(same), True) if ordered else same
        if near.mean() > 0.5 and any(test(y[order], near, ordered) for y in targets):
            leaks.append(column.name)
    return tuple(leaks)


def _tells_class(y: Array, near: Array, ordered: bool) -> bool:
    shares = np.unique(y, return_counts=True)[1] / len(y)
    by_chance, borders = near.sum() * (1 - shares @ shares), ordered * (len(shares) - 1)
    changes = np.count_nonzero((y[1:] != y[:-1])[near])
    return bool(by_chance > 4 * len(shares) and changes - borders <= CLASS_ERROR * by_chance)


def _tells_quantity(y: Array, near: Array, ordered: bool) -> bool:
    ranks = np.unique(y, return_inverse=True)[1]  # so that another unit or a logarithm is found
    return bool(np.mean(np.diff(ranks)[near] ** 2) - ordered < RANK_ERROR * 2 * ranks.var())


def describe_leaks(columns: tuple[str, ...]) -> list[str]:
    return [
        f"Likely leak: {name!r} alone gives the target away. If it is not known when you "
        f"predict, the score means nothing: leave it out with {option('ignore')}"
        for name in columns
    ]
