"""Layers for what other libraries' networks do, and the built-in layers do not.

Like a user's own layers, they are saved and exported as their equations.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..equations import (
    Expr,
    Index,
    Read,
    Shape,
    Tensor,
    exp,
    largest,
    log,
    minimum,
    position,
    relu,
    total,
)
from ..equations.display.printing import TEXT
from ..equations.expressions import product, reads, rewrite
from ..nn.events import Inputs
from ..nn.layer import Layer, Scope, as_tuple


def operand(number: int) -> Read:
    """Stands for a layer's input in a formula."""
    return Tensor("z" + "′" * number, (), batched=True)[()]


def constants_in(formula: Expr) -> list[Tensor]:
    return [read.tensor for read in reads(formula) if not read.tensor.batched]


Z = operand(0)


@dataclass(frozen=True)
class Pointwise(Layer):
    """A ``formula`` in ``Z``, or in an ``operand`` for each input, applied to each value.

    Any other tensor in it is a fixed constant. An axis of size 1 is repeated to fill the output,
    whose ``shape`` is by default the input's.
    """

    formula: Expr
    name: str = ""
    shape: Shape = ()

    @property
    def written_as(self) -> str:
        text = TEXT.expression(self.formula)
        return self.name or f"Pointwise({text if len(text) <= 40 else text[:39] + '…'})"

    def forward(self, x: Inputs, scope: Scope) -> Tensor:
        tensors = {t: scope.statistic("c", t.shape) for t in constants_in(self.formula)}
        tensors |= {operand(n).tensor: given for n, given in enumerate(as_tuple(x))}
        shape = self.shape or tensors[Z.tensor].shape

        def at_place(*at: Index) -> Expr:
            def element(part: Expr) -> Expr | None:
                if not isinstance(part, Read):
                    return None
                tensor = tensors[part.tensor]
                sizes = zip(at, tensor.shape, shape, strict=True)
                return tensor[tuple(i if size == whole else 0 for i, size, whole in sizes)]

            return rewrite(self.formula, element)

        return scope.define("A", shape, at_place, batched=True)


@dataclass(frozen=True)
class Constant(Layer):
    """The same values for every sample, such as a class token. Its input is not read."""

    shape: Shape
    learned: bool = True

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        c = (scope.parameter if self.learned else scope.statistic)("c", self.shape)
        return scope.define("C", self.shape, lambda *at: c[at], batched=True)


@dataclass(frozen=True)
class Einsum(Layer):
    """A sum of products, with a letter for each axis: ``Einsum(("tk", "uk"), "tu")``.

    With ``weights``, the last factor is a parameter of that shape.
    """

    inputs: tuple[str, ...]
    output: str
    weights: Shape = ()

    @property
    def written_as(self) -> str:
        return f"Einsum({','.join(self.inputs)}->{self.output})"

    def forward(self, x: Inputs, scope: Scope) -> Tensor:
        own = [scope.parameter("W", self.weights)] if self.weights else []
        factors = list(zip(self.inputs, [*as_tuple(x), *own], strict=True))
        size = {a: n for axes, t in factors for a, n in zip(axes, t.shape, strict=True)}
        summed = "".join(axis for axis in size if axis not in self.output)

        def term(at: Sequence[Index]) -> Expr:
            index = dict(zip(self.output + summed, at, strict=True))
            return product([t[tuple(index[axis] for axis in axes)] for axes, t in factors])

        def element(*at: Index) -> Expr:
            free = at[: len(self.output)]
            return total([size[axis] for axis in summed], lambda *u: term(free + u), summed)

        shape = [size[axis] for axis in self.output] or [1]
        return scope.define("Z", shape, element, letters=self.output or "_")


@dataclass(frozen=True)
class CumSum(Layer):
    """The sum so far along the last axis. With ``exclusive``, of the places before."""

    exclusive: bool = False

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        def so_far(*at: Index) -> Expr:
            last = at[-1] - int(self.exclusive)
            return total(x.shape[-1], lambda u: x[*at[:-1], u] * (position(u) <= last))

        return scope.define("S", x.shape, so_far)


@dataclass(frozen=True)
class Interpolate(Layer):
    """An image made ``size`` times as large, by bilinear interpolation."""

    size: Shape
    align_corners: bool = False  # the corner pixels' centres stay; otherwise the image's edges do

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        height, width, channels = x.shape
        D, A = (self._shares(*pair, scope) for pair in zip(x.shape, self.size, strict=False))
        tall = D.shape[0], width, channels
        T = scope.define("T", tall, lambda i, j, c: total(height, lambda u: D[i, u] * x[u, j, c]))
        shape = D.shape[0], A.shape[0], channels
        return scope.define(
            "U", shape, lambda i, j, c: total(width, lambda v: A[j, v] * T[i, v, c])
        )

    def _shares(self, length: int, times: int, scope: Scope) -> Tensor:
        """What each old pixel gives to each new one, along an axis."""

        def share(i: Index, u: Index) -> Expr:
            place = minimum(relu((position(i) + 0.5) / times - 0.5), length - 1)
            if self.align_corners:
                place = position(i) * (length - 1) / max(1, times * length - 1)
            return relu(1 - abs(place - u))

        return scope.define("share", (times * length, length), share)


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
    """Only the ``places`` that are given for each axis. A single number takes its axis away."""

    places: tuple[range | int, ...]

    @property
    def written_as(self) -> str:
        parts = (p if isinstance(p, int) else f"{p.start}:{p.stop}:{p.step}" for p in self.places)
        return f"Slice({', '.join(map(str, parts))})"

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        def element(*at: Index) -> Expr:
            i = iter(at)
            return x[
                tuple(p if isinstance(p, int) else p.step * next(i) + p.start for p in self.places)
            ]

        shape = [len(p) for p in self.places if isinstance(p, range)]
        return scope.define("S", shape or 1, element)


@dataclass(frozen=True)
class Strided(Layer):
    """``x[start + Σ stride · index]`` from a row of values, as a window or a column is read."""

    shape: Shape
    start: int
    strides: Shape

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        def element(*at: Index) -> Expr:
            return x[Index.combine(zip(at, self.strides, strict=True), self.start)]

        return scope.define("S", self.shape, element)


def inverse(order: Shape) -> Shape:
    """The order of axes that undoes this one."""
    return tuple(map(order.index, range(len(order))))
