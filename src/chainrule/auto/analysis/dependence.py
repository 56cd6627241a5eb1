"""Partial dependence: the mean prediction as one column is set to each of its values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...data.encoding.columns import CYCLES, Category, Column, Date, Number
from .findings import Predictor

POINTS, MOST_LEVELS = 25, 8
WORK = 5e9  # parameters × samples, over all of one column's values


@dataclass(frozen=True)
class Dependence:
    values: Array | list[str]  # in the column's own units, years for a date, or its categories
    answers: Array  # a row for each value, and a column for each class or target


def partial_dependence(
    model: Predictor, x: Array, rows: Array, column: Column, block: slice
) -> Dependence | None:
    """The other columns are those of ``rows``. None if the column is missing in all of them."""
    count = int(np.clip(WORK / POINTS / model.network.weights.flat.size, 16, 400))
    x = x[np.random.default_rng(0).permutation(rows)[:count]]
    shown: Array | list[str]
    if isinstance(column, Category):
        values = np.sort(np.argsort(np.negative(column.shares), kind="stable")[:MOST_LEVELS])
        values = np.r_[values, -1] if column.levels == ("",) else values
        shown = ["present" if at < 0 else column.levels[at] or "missing" for at in values]
    elif isinstance(column, Date):  # only the trend: each row keeps its season, weekday and hour
        column = column.time
        block = slice(block.stop - len(column.features()), block.stop)
        shown = 1970 + (values := _usual_values(column, x[:, block])) / CYCLES["year"]
    else:
        shown = values = _usual_values(column, x[:, block])
    answers = []
    for value in values:
        column.write(np.full(len(x), value), x[:, block])
        answers.append(model.answers(x).mean(axis=0))
    return Dependence(shown, np.array(answers)) if answers else None


def _usual_values(column: Number, inputs: Array) -> Array:
    """From the 5th to the 95th percentile; or, if there are few, those that occur."""
    known = inputs[inputs[:, -1] == 0, 0] if column.flagged else inputs[:, 0]
    points = np.unique(known)
    if len(points) > POINTS:
        points = np.unique(np.quantile(known, np.linspace(0.05, 0.95, POINTS)))
    return np.asarray(points.astype(float) * column.scale + column.centre)
