"""The values of a term's variables that contribute to one element."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..equations import Expr, Index, Read, Term, Var
from ..equations.evaluator import Floats, value_of
from ..equations.expressions import Position, index_reads
from ..equations.indices import flat_index

Place: TypeAlias = tuple[int, ...]
Whole: TypeAlias = NDArray[np.int64]


class Points:
    """Values of a term's variables: an array for each variable, with an entry for each point."""

    def __init__(
        self, arrays: Mapping[str, Floats], columns: dict[Var, Whole] | None = None, count: int = 1
    ) -> None:
        self.arrays, self.columns, self.count = arrays, columns or {}, count

    @staticmethod
    def landing_on(term: Term, place: Place, arrays: Mapping[str, Floats]) -> Points:
        """Where the term adds to this element of its target."""
        points = Points(arrays)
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
        return Points(self.arrays, columns, count)

    def where(self, kept: NDArray[np.bool_]) -> Points:
        columns = {var: column[kept] for var, column in self.columns.items()}
        return Points(self.arrays, columns, int(kept.sum()))

    def point(self, number: int) -> Points:
        return Points(self.arrays, {var: c[number : number + 1] for var, c in self.columns.items()})

    def index(self, index: Index) -> Whole:
        steps = [step * self.columns[var] for var, step in index.terms]
        for read, (_, step) in zip(index_reads([index]), index.lookups, strict=True):
            steps.append(step * self.values(read).astype(np.int64))
        return np.asarray(sum(steps, np.full(self.count, index.offset)))

    def inside(self, read: Read) -> NDArray[np.bool_]:
        found = np.ones(self.count, bool)
        for index, size in zip(map(self.index, read.at), read.tensor.shape, strict=True):
            found &= (index >= 0) & (index < size)
        return found

    def values(self, expr: Expr) -> Floats:
        def leaf(node: Read | Position) -> Floats:
            if isinstance(node, Position):
                return self.index(node.index).astype(np.float64)
            flat = self.index(flat_index(node.at, node.tensor.shape))
            numbers = self.arrays[node.tensor.name].take(flat, mode="clip")
            return np.where(self.inside(node), numbers, 0)

        with np.errstate(all="ignore"):
            return np.full(self.count, value_of(expr, leaf))
