"""Equations taken one element at a time, with the sample as an index like any other."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..equations import Equation, Expr, Index, Read, Tensor, Term, Var
from ..equations.batch import FRACTION
from ..equations.evaluator import Floats, value_of
from ..equations.expressions import Apply, Position, factors, reads, rewrite
from ..equations.indices import flat_index, vars_of
from ..equations.printing import SAMPLE
from ..equations.tidying import is_gradient

Place: TypeAlias = tuple[int, ...]
Whole: TypeAlias = NDArray[np.int64]


def unbatched(tensor: Tensor, samples: int) -> Tensor:
    """With several samples, they become the first axis. One sample needs no index."""
    has_axis = tensor.batched and samples > 1 and tensor != FRACTION
    return replace(tensor, shape=(samples,) * has_axis + tensor.shape, batched=False)


def with_sample_index(equation: Equation, samples: int) -> Equation:
    letter, taken = SAMPLE, {var.name for term in equation.terms for var in term.vars}
    while letter in taken:
        letter += "′"
    n = Var(letter, samples)

    def indexed(node: Expr) -> Read | None:
        if not isinstance(node, Read):
            return None
        tensor = unbatched(node.tensor, samples)
        return Read(tensor, (Index.of(n),) * (len(tensor.shape) - len(node.at)) + node.at)

    target, terms = unbatched(equation.target, samples), []
    for term in equation.terms:
        at = (Index.of(n),) * (len(target.shape) - len(term.at)) + term.at
        over_samples = samples > 1 and (term.batched or equation.target.batched)
        terms.append(Term(at, rewrite(term.body, indexed), (n,) * over_samples + term.vars))
    return Equation(target, tuple(terms), equation.kind)


def chain_form(equation: Equation, from_gradients: Collection[str]) -> Equation | None:
    """A gradient with its local derivatives named, not worked out: ``∂L/∂Z[o] · ∂Z[o]/∂W[o, i]``.

    A backward pass that a layer states itself need not have this form.
    """
    if not equation.terms or not equation.target.gradient:
        return None
    terms, through = [], set()
    for term in equation.terms:
        arriving = [read for read in reads(term.body) if read.tensor.name in from_gradients]
        if len(arriving) != 1 or not is_gradient(read := arriving[0]) or read.tensor in through:
            return None
        if read not in factors(term.body) or not _one_path_each(term, read):
            return None
        through.add(read.tensor)
        ends = Read(_forward(read.tensor), read.at), Read(_forward(equation.target), term.at)
        terms.append(replace(term, body=Apply("multiply", (read, Apply("partial", ends)))))
    return replace(equation, terms=tuple(terms))


def _one_path_each(term: Term, arriving: Read) -> bool:
    """Whether every value of the summed variables goes through an element of its own."""
    return all(var.size == 1 or var in vars_of(arriving.at) for var in term.summed)


def _forward(gradient: Tensor) -> Tensor:
    assert gradient.gradient
    return Tensor(gradient.gradient.by.name, gradient.shape)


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
