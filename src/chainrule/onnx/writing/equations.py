"""Any layer's equations as ONNX operators, the way the NumPy evaluator works them out.

A formula becomes a grid, with the batch and then an axis for each index variable. Whatever does
not depend on the sample is computed here, and stored.
"""

from __future__ import annotations

import string
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from math import inf, prod

import numpy as np
from onnx import TensorProto

from ...arrays import Array
from ...equations import Equation, Expr, Index, Read, Tensor, Term, Var, flat_index, is_plain
from ...equations.evaluator import Floats, on_grid
from ...equations.expressions import Apply, Const, Position, factors, free_vars, product, reads
from ...equations.functions import COMPARISONS
from ...equations.indices import covers, lookups_in, vars_of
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
        graph, shape = self.graph, equation.target.shape
        terms = [self._term(equation, term) for term in equation.terms] or [graph.floats(0)]
        total = reduce(lambda a, b: graph.node("Add", a, b), terms)
        if not any(term.batched for term in equation.terms):
            total = graph.for_each_sample(total, shape)
        return Value.of(total, shape)

    def _term(self, equation: Equation, term: Term) -> str:
        graph, target = self.graph, equation.target
        address, free = flat_index(term.at, target.shape), vars_of(term.at)
        if not is_plain(term.at, target.shape):
            free = tuple(sorted(free, key=address.coefficient, reverse=True))
        sizes = tuple(var.size for var in free)
        grid = self._product(term, free) if equation.kind == "sum" else None
        grid = grid or self._reduced(equation.kind, term, free)
        if address.offset or not covers(term.at, target.shape):
            return self._scattered(grid, Read(target, term.at), free)
        return grid if sizes == target.shape else graph.reshape(grid, target.shape)

    def _product(self, term: Term, free: tuple[Var, ...]) -> str | None:
        """A sum of products as an Einsum, which never holds all of its terms at once."""
        parts = factors(term.body)
        varying = [part for part in parts if any(read.tensor.batched for read in reads(part))]
        left = varying if any(free_vars(p) for p in parts if p not in varying) else varying[:1]
        right = [part for part in parts if part not in left]
        sides = [(side, free_vars(side)) for side in (product(left), product(right))]
        if not (term.summed and all(own for _, own in sides)):
            return None
        if {var for _, own in sides for var in own} != set(term.vars):
            return None
        letter = dict(zip(term.vars, string.ascii_lowercase, strict=False))
        inputs, names = [], []
        for side, own in sides:
            _check_size(own)
            batched = any(read.tensor.batched for read in reads(side))
            inputs.append("z" * batched + "".join(map(letter.__getitem__, own)))
            names.append(
                self._grid(side, own) if batched else self.graph.floats(self._known(side, own)[0])
            )
        equation = f"{','.join(inputs)}->z{''.join(letter[var] for var in free)}"
        return self.graph.node("Einsum", *names, equation=equation)

    def _reduced(self, kind: str, term: Term, free: tuple[Var, ...]) -> str:
        graph, over, read = self.graph, free + term.summed, reads(term.body)
        _check_size(over)
        grid, sizes = self._grid(term.body, over), [var.size for var in over]
        if kind != "sum":  # it passes over what lies outside a tensor
            for outside in (r for r in read if not r.in_range):
                inside = graph.constant(_inside(outside, over))
                grid = graph.node("Where", inside, grid, graph.floats(-inf))
        used = vars_of(i for r in read if r.tensor.batched for i in r.at)
        if any(var.size > 1 and var not in used for var in over) or isinstance(term.body, Const):
            grid = graph.node("Expand", grid, graph.integers([1, *sizes]))
        axes = list(range(1 + len(free), 1 + len(over)))
        if kind == "argmax":
            windows = graph.reshape(grid, [*sizes[: len(free)], -1])
            first = graph.node("ArgMax", windows, axis=-1, keepdims=0)
            return graph.node("Cast", first, to=TensorProto.FLOAT)
        if not axes:
            return grid
        if kind == "max":
            return graph.node("ReduceMax", grid, axes=axes, keepdims=0)
        return graph.node("ReduceSum", grid, graph.integers(axes), keepdims=0)

    def _scattered(self, grid: str, place: Read, free: tuple[Var, ...]) -> str:
        """Add each value at its place. What falls outside goes to a spare one."""
        graph, target, sizes = self.graph, place.tensor, [var.size for var in free]
        graph.need(16)
        places = self._addresses(flat_index(place.at, target.shape), free)
        if not place.in_range:
            inside = graph.constant(_inside(place, free))
            places = graph.node("Where", inside, places, graph.integers(target.size))
        rows = (graph.reshape(graph.for_each_sample(part, sizes), [-1]) for part in (places, grid))
        zeros = graph.for_each_sample(graph.floats(0), [target.size + 1])
        added = graph.node("ScatterElements", zeros, *rows, axis=1, reduction="add")
        bounds = map(graph.integers, ([0], [target.size], [1]))
        return graph.reshape(graph.node("Slice", added, *bounds), target.shape)

    def _addresses(self, index: Index, over: tuple[Var, ...]) -> str:
        """A grid of whole numbers, for an index that may hold lookups."""
        graph = self.graph
        places = graph.integers(_places(index, over))
        for lookup, stride in index.lookups:
            found = self._grid(Read(lookup.tensor, lookup.at), over)
            found = graph.node("Cast", found, to=TensorProto.INT64)
            places = graph.node("Add", places, graph.node("Mul", found, graph.integers(stride)))
        return places

    def _grid(self, expr: Expr, over: tuple[Var, ...]) -> str:
        if not any(read.tensor.batched for read in reads(expr)):
            values = self._known(expr, over)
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

    def _known(self, expr: Expr, over: tuple[Var, ...]) -> Floats:
        with np.errstate(all="ignore"):
            return on_grid(expr, over, self.known)

    def _truth(self, expr: Expr, over: tuple[Var, ...]) -> str:
        if isinstance(expr, Apply) and expr.function in COMPARISONS:
            sides = (self._grid(arg, over) for arg in expr.args)
            return self.graph.node(OPERATORS[expr.function], *sides)
        return self.graph.node("Cast", self._grid(expr, over), to=TensorProto.BOOL)

    def _read(self, read: Read, over: tuple[Var, ...]) -> str:
        graph, spans = self.graph, list(zip(read.at, read.tensor.shape, strict=True))
        name = self._whole(read.tensor)
        for lookup in lookups_in(read.at[:1]) if not read.tensor.batched else ():
            rows, shape = (*lookup.at, *read.at[1:]), lookup.tensor.shape + read.tensor.shape[1:]
            if is_plain(rows, shape):  # as an embedding does
                found = graph.node("Cast", self._whole(lookup.tensor), to=TensorProto.INT64)
                return self._spread(graph.node("Gather", name, found), vars_of(rows), over)
        if not read.tensor.batched:
            name = graph.node("Unsqueeze", name, graph.integers([0]))
        before = [max(0, -index.lowest) for index, _ in spans]
        after = [max(0, index.highest + 1 - size) for index, size in spans]
        if not read.in_range:
            name = graph.node("Pad", name, graph.integers([0, *before, 0, *after]))
        at = [index + cells for index, cells in zip(read.at, before, strict=True)]
        shape = tuple(map(sum, zip(before, read.tensor.shape, after, strict=True)))
        long = [(index, size) for index, size in zip(at, shape, strict=True) if size > 1]
        if is_plain(at, shape):
            return self._spread(name, vars_of(at), over)
        if is_plain([index for index, _ in long], sizes := tuple(size for _, size in long)):
            return self._spread(graph.reshape(name, sizes), vars_of(i for i, _ in long), over)
        return self._gathered(graph.reshape(name, [-1]), read.tensor, flat_index(at, shape), over)

    def _whole(self, tensor: Tensor) -> str:
        if tensor in self.values:
            return self.graph.last(self.values[tensor])
        if tensor.batched:
            raise ValueError(f"it reads {tensor.name}, which only training has")
        values = self.known[tensor.name] if tensor.table is None else tensor.table
        return self.graph.floats(np.reshape(values, tensor.shape), tensor.name)

    def _gathered(self, row: str, tensor: Tensor, address: Index, over: tuple[Var, ...]) -> str:
        graph = self.graph
        if not address.lookups:
            return graph.node("Gather", row, graph.integers(_places(address, over)[0]), axis=1)
        places = self._addresses(address, over)
        if not tensor.batched:
            return graph.node("Gather", graph.node("Squeeze", row, graph.integers([0])), places)
        sizes = [var.size if var in address.vars else 1 for var in over]
        places = graph.reshape(graph.for_each_sample(places, sizes), [-1])
        return graph.reshape(graph.node("GatherElements", row, places, axis=1), sizes)

    def _spread(self, name: str, used: tuple[Var, ...], over: tuple[Var, ...]) -> str:
        """A tensor with an axis for each variable that is ``used``, as a grid."""
        order = [1 + used.index(var) for var in over if var in used]
        if order != sorted(order):
            name = self.graph.node("Transpose", name, perm=[0, *order])
        spread = [var.size if var in used else 1 for var in over]
        return name if len(used) == len(over) else self.graph.reshape(name, spread)


def _check_size(over: tuple[Var, ...]) -> None:
    if prod(var.size for var in over) > MAX_GRID:
        raise ValueError(f"an equation has over {MAX_GRID:,} terms for each sample")


def _places(index: Index, over: tuple[Var, ...]) -> Floats:
    return on_grid(Position(index), over, {})


def _inside(read: Read, over: tuple[Var, ...]) -> Array:
    places = zip((_places(index, over) for index in read.at), read.tensor.shape, strict=True)
    return reduce(np.logical_and, [(place >= 0) & (place < size) for place, size in places])
