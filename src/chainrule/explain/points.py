"""The values of a term's variables that contribute to one element."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..equations import Expr, Index, Read, Term, Var
from ..equations.evaluator import Floats, value_of
from ..equations.expressions import Position
from ..equations.indices import flat_index

Place: TypeAlias = tuple[int, ...]
Whole: TypeAlias = NDArray[np.int64]


class Points:
    """Values of a term's variables: an array for each variable, with an entry for each point."""

    def __init__(self, columns: dict[Var, Whole], count: int) -> None:
        self.columns, self.count = columns, count

    @staticmethod
    def landing_on(term: Term, place: Place) -> Points:
        """Where the term adds to this element of its target."""
        points = Points({}, 1)
        for index, wanted in zip(term.at, place, strict=True):
            points = points._crossed(index.vars)
            points = points.where(points.index(index) == wanted)
        return points._crossed(term.vars)

    def _crossed(self, variables: tuple[Var, ...]) -> Points:
        columns, count = self.columns, self.count
        for var in variables:
            if var not in columns:
                columns = {old: np.repeat(column, var.size) for old, column in columns.items()}
                columns[var] = np.tile(np.arange(var.size), count)
                count *= var.size
        return Points(columns, count)

    def where(self, kept: NDArray[np.bool_]) -> Points:
        return Points({var: c[kept] for var, c in self.columns.items()}, int(kept.sum()))

    def point(self, number: int) -> dict[Var, int]:
        return {var: int(column[number]) for var, column in self.columns.items()}

    def index(self, index: Index) -> Whole:
        steps = (step * self.columns[var] for var, step in index.terms)
        return np.asarray(sum(steps, np.full(self.count, index.offset)))

    def inside(self, read: Read) -> NDArray[np.bool_]:
        found = np.ones(self.count, bool)
        for index, size in zip(map(self.index, read.at), read.tensor.shape, strict=True):
            found &= (index >= 0) & (index < size)
        return found

    def values(self, expr: Expr, arrays: Mapping[str, Floats]) -> Floats:
        def leaf(node: Read | Position) -> Floats:
            if isinstance(node, Position):
                return self.index(node.index).astype(np.float64)
            flat = self.index(flat_index(node.at, node.tensor.shape))
            return np.where(self.inside(node), arrays[node.tensor.name].take(flat, mode="clip"), 0)

        with np.errstate(all="ignore"):
            return np.full(self.count, value_of(expr, leaf))
