"""Any layer's equations as ONNX operators, the way the NumPy evaluator works them out.

A formula becomes a grid, with the batch and then an axis for each index variable. Whatever does
not depend on the sample is computed here, and stored.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from math import inf, prod

import numpy as np
from onnx import TensorProto

from ...arrays import Array
from ...equations import Equation, Expr, Index, Read, Tensor, Term, Var, flat_index, is_plain
from ...equations.evaluator import Floats, on_grid
from ...equations.expressions import Apply, Const, Position, reads
from ...equations.functions import COMPARISONS
from ...equations.indices import covers, vars_of
from .builder import Builder, Value

OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negative": "Neg",
    "power": "Pow", "sqrt": "Sqrt", "exp": "Exp", "log": "Log", "sin": "Sin", "cos": "Cos",
    "tanh": "Tanh", "sigmoid": "Sigmoid", "softplus": "Softplus", "erf": "Erf", "relu": "Relu",
    "abs": "Abs", "maximum": "Max", "minimum": "Min", "where": "Where", "greater": "Greater",
    "at_least": "GreaterOrEqual", "equal": "Equal",
}  # fmt: skip
MAX_GRID = 1 << 26  # for one sample; a runtime holds all of it at once


@dataclass(frozen=True)
class EquationWriter:
    graph: Builder
    values: Mapping[Tensor, Value]  # the tensors that depend on the sample
    known: Mapping[str, Floats]  # and those that do not

    def write(self, equation: Equation) -> Value:
        name = equation.target.name
        if equation.kind == "argmax" or not any(term.batched for term in equation.terms):
            raise ValueError(f"the equation of {name} has no form in ONNX")
        terms = [self._term(equation, term) for term in equation.terms]
        total = reduce(lambda a, b: self.graph.node("Add", a, b), terms)
        return Value.of(total, equation.target.shape)

    def _term(self, equation: Equation, term: Term) -> str:
        graph, target = self.graph, equation.target
        address = flat_index(term.at, target.shape)
        free = tuple(sorted(vars_of(term.at), key=address.coefficient, reverse=True))
        if is_plain(term.at, target.shape):
            free = vars_of(term.at)
        elif address.offset or not covers(term.at, target.shape):
            raise ValueError(f"{target.name} is scattered in a way that has no form in ONNX")
        over = free + term.summed
        sizes = tuple(var.size for var in over)
        if prod(sizes) > MAX_GRID:
            raise ValueError(f"{target.name} has over {MAX_GRID:,} terms for each sample")

        grid, read = self._grid(term.body, over), reads(term.body)
        if equation.kind == "max":  # it passes over what lies outside a tensor
            for outside in (r for r in read if not r.in_range):
                inside = graph.constant(_inside(outside, over))
                grid = graph.node("Where", inside, grid, graph.floats(-inf))
        if set(over) - set(vars_of(i for r in read if r.tensor.batched for i in r.at)):
            grid = graph.node("Expand", grid, graph.integers([1, *sizes]))
        if axes := list(range(1 + len(free), 1 + len(over))):
            if equation.kind == "max":
                grid = graph.node("ReduceMax", grid, axes=axes, keepdims=0)
            else:
                grid = graph.node("ReduceSum", grid, graph.integers(axes), keepdims=0)
        return grid if sizes[: len(free)] == target.shape else graph.reshape(grid, target.shape)

    def _grid(self, expr: Expr, over: tuple[Var, ...]) -> str:
        if not any(read.tensor.batched for read in reads(expr)):
            with np.errstate(all="ignore"):
                values = on_grid(expr, over, self.known)
            return self.graph.floats(values.item() if isinstance(expr, Const) else values)
        if isinstance(expr, Read):
            return self._read(expr, over)
        if not isinstance(expr, Apply) or expr.function not in OPERATORS:
            raise ValueError("it draws random numbers in prediction")
        if expr.function in COMPARISONS:
            return self.graph.node("Cast", self._truth(expr, over), to=TensorProto.FLOAT)
        first = self._truth if expr.function == "where" else self._grid
        rest = (self._grid(arg, over) for arg in expr.args[1:])
        return self.graph.node(OPERATORS[expr.function], first(expr.args[0], over), *rest)

    def _truth(self, expr: Expr, over: tuple[Var, ...]) -> str:
        if isinstance(expr, Apply) and expr.function in COMPARISONS:
            sides = (self._grid(arg, over) for arg in expr.args)
            return self.graph.node(OPERATORS[expr.function], *sides)
        return self.graph.node("Cast", self._grid(expr, over), to=TensorProto.BOOL)

    def _read(self, read: Read, over: tuple[Var, ...]) -> str:
        graph, spans = self.graph, list(zip(read.at, read.tensor.shape, strict=True))
        if read.tensor not in self.values:
            raise ValueError(f"it reads {read.tensor.name}, which only training has")
        name = graph.last(self.values[read.tensor])
        before = [max(0, -index.lowest) for index, _ in spans]
        after = [max(0, index.highest + 1 - size) for index, size in spans]
        if not read.in_range:
            name = graph.node("Pad", name, graph.integers([0, *before, 0, *after]))
        at = [index + cells for index, cells in zip(read.at, before, strict=True)]
        shape = tuple(map(sum, zip(before, read.tensor.shape, after, strict=True)))
        if not is_plain(at, shape):
            places = graph.integers(_places(flat_index(at, shape), over)[0])
            return graph.node("Gather", graph.reshape(name, [prod(shape)]), places, axis=1)
        used = vars_of(at)
        order = [1 + used.index(var) for var in over if var in used]
        if order != sorted(order):
            name = graph.node("Transpose", name, perm=[0, *order])
        spread = [var.size if var in used else 1 for var in over]
        return name if len(used) == len(over) else graph.reshape(name, spread)


def _places(index: Index, over: tuple[Var, ...]) -> Floats:
    return on_grid(Position(index), over, {})


def _inside(read: Read, over: tuple[Var, ...]) -> Array:
    places = zip((_places(index, over) for index in read.at), read.tensor.shape, strict=True)
    return reduce(np.logical_and, [(place >= 0) & (place < size) for place, size in places])
