"""Layers for what other libraries' networks do, and the built-in layers do not.

Like a user's own layers, they are saved and exported as their equations.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..equations import Expr, Index, Read, Shape, Tensor, exp, largest, log, total
from ..equations.expressions import reads, rewrite
from ..equations.printing import TEXT
from ..nn.layer import Layer, Scope

Z = Tensor("z", (), batched=True)[()]  # stands for the input of a Pointwise


@dataclass(frozen=True)
class Pointwise(Layer):
    """A ``formula`` in ``Z``, applied to each value.

    Any other tensor in it is a fixed constant, of size 1 on the axes that it is the same along.
    """

    formula: Expr
    name: str = ""

    @property
    def written_as(self) -> str:
        text = TEXT.expression(self.formula)
        return self.name or f"Pointwise({text if len(text) <= 40 else text[:39] + '…'})"

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        constants = [read.tensor for read in reads(self.formula) if read != Z]
        tensors = {t: scope.statistic("c", t.shape) for t in constants} | {Z.tensor: x}

        def at_place(*at: Index) -> Expr:
            def element(part: Expr) -> Expr | None:
                if not isinstance(part, Read):
                    return None
                tensor = tensors[part.tensor]
                sizes = zip(at, tensor.shape, x.shape, strict=True)
                return tensor[tuple(i if size == whole else 0 for i, size, whole in sizes)]

            return rewrite(self.formula, element)

        return scope.define("A", x.shape, at_place)


@dataclass(frozen=True)
class LogSoftmax(Layer):
    """The logarithm of softmax over the last axis."""

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        rest, classes = x.shape[:-1], x.shape[-1]
        M = scope.define("M", rest, lambda *p: largest(classes, lambda k: x[*p, k]))
        S = scope.define("S", rest, lambda *p: total(classes, lambda k: exp(x[*p, k] - M[p])))
        return scope.define("A", x.shape, lambda *at: x[at] - M[at[:-1]] - log(S[at[:-1]]))


@dataclass(frozen=True)
class Transpose(Layer):
    """Axis ``n`` of the output is axis ``order[n]`` of the input."""

    order: Shape

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        shape, places = [x.shape[axis] for axis in self.order], inverse(self.order)
        return scope.define("T", shape, lambda *at: x[tuple(at[n] for n in places)])


@dataclass(frozen=True)
class ZeroPad(Layer):
    """Zeros (before, after) each axis."""

    margins: tuple[Shape, ...]

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        shape = [size + sum(margin) for size, margin in zip(x.shape, self.margins, strict=True)]
        return scope.define(
            "P",
            shape,
            lambda *at: x.padded(*(i - m[0] for i, m in zip(at, self.margins, strict=True))),
        )


@dataclass(frozen=True)
class Slice(Layer):
    """Only the ``places`` that are given for each axis."""

    places: tuple[range, ...]

    @property
    def written_as(self) -> str:
        return f"Slice({', '.join(f'{p.start}:{p.stop}:{p.step}' for p in self.places)})"

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        return scope.define(
            "S",
            tuple(map(len, self.places)),
            lambda *at: x[
                tuple(p.step * i + p.start for i, p in zip(at, self.places, strict=True))
            ],
        )


def inverse(order: Shape) -> Shape:
    """The order of axes that undoes this one."""
    return tuple(map(order.index, range(len(order))))
