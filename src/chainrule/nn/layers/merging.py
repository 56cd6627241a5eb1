"""Layers that join the branches of a graph: ``concat``, ``a + b``, ``a - b`` and ``a * b``."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate

import numpy as np

from ...equations import Equation, Expr, Index, Tensor
from ...equations.notation import as_shape
from ..checks import settle, whole
from ..events import Inputs
from ..layer import Layer, Scope, as_tuple


class Elementwise(Layer):
    """Combines its inputs value by value. Their shapes broadcast, as NumPy's do."""

    @abstractmethod
    def combine(self, a: Expr, b: Expr) -> Expr: ...

    def forward(self, x: Inputs, scope: Scope) -> Tensor:
        inputs = as_tuple(x)
        try:
            shape = np.broadcast_shapes(*(tensor.shape for tensor in inputs))
        except ValueError:
            raise ValueError("counted from the last, each axis must have one size, or 1") from None

        def element(tensor: Tensor, at: tuple[Index, ...]) -> Expr:
            own = slice(len(shape) - len(tensor.shape), None)
            axes = zip(at[own], tensor.shape, shape[own], strict=True)
            return tensor[tuple(i if size == full else 0 for i, size, full in axes)]

        return scope.define(
            "R", shape, lambda *at: reduce(self.combine, (element(t, at) for t in inputs))
        )


@dataclass(frozen=True)
class Add(Elementwise):
    """The sum of its inputs."""

    def combine(self, a: Expr, b: Expr) -> Expr:
        return a + b


@dataclass(frozen=True)
class Subtract(Elementwise):
    """The first input less the others."""

    def combine(self, a: Expr, b: Expr) -> Expr:
        return a - b


@dataclass(frozen=True)
class Multiply(Elementwise):
    """The product of its inputs."""

    def combine(self, a: Expr, b: Expr) -> Expr:
        return a * b


@dataclass(frozen=True)
class Concat(Layer):
    """Its inputs one after another along ``axis``, which does not count the samples."""

    axis: int = -1

    def __post_init__(self) -> None:
        settle(self)
        whole("Concat axis", self.axis, -8)

    def forward(self, x: Inputs, scope: Scope) -> Tensor:
        inputs = as_tuple(x)
        first = inputs[0].shape
        if not -len(first) <= self.axis < len(first):
            raise ValueError(f"there is no axis {self.axis}")
        axis = self.axis % len(first)
        if len({(t.shape[:axis], t.shape[axis + 1 :], len(t.shape)) for t in inputs}) > 1:
            raise ValueError(f"the shapes may differ only on axis {self.axis}")
        *starts, size = accumulate((tensor.shape[axis] for tensor in inputs), initial=0)

        terms = []  # each input is copied, to a place that is further along by its start
        for tensor, start in zip(inputs, starts, strict=True):
            (term,) = scope.draft("C", tensor.shape, lambda *at, t=tensor: t[at], None).terms
            at = (*term.at[:axis], term.at[axis] + start, *term.at[axis + 1 :])
            terms.append(replace(term, at=at))
        shape = as_shape((*first[:axis], size, *first[axis + 1 :]))
        return scope.add(Equation(Tensor("C", shape, batched=True), tuple(terms)))
