"""The fully connected layer."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...equations import Expr, Index, Tensor, total
from ..checks import flag, settle, whole
from ..initial import RULES, Initial
from ..layer import Layer, Scope


@dataclass(frozen=True)
class Dense(Layer):
    """``z = Wx + b``, where ``W`` has a row for each of ``units`` outputs.

    It works on the last axis, with the same weights at each place of any others. ``init`` gives the
    first ``W``: "he", "glorot", "lecun", a number, an array, or a function of ``(rng, shape)``.
    """

    units: int
    bias: bool = True
    init: Initial | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        settle(self)
        whole("Dense units", self.units)
        if isinstance(self.bias, str | Layer):
            raise TypeError("an activation is a layer of its own: Dense(units), ReLU()")
        flag("bias", self.bias)
        if isinstance(self.init, str) and self.init not in RULES:
            raise ValueError(f"unknown init {self.init!r}; choose from {', '.join(RULES)}")

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        if not x.shape:
            raise ValueError("it needs at least one axis")
        *places, inputs = x.shape
        W = scope.weights("W", (self.units, inputs), self.init)
        b = scope.parameter("b", self.units) if self.bias else None

        def weighted_sum(*at: Index) -> Expr:
            *place, o = at
            return total(inputs, lambda i: W[o, i] * x[*place, i]) + (b[o] if b else 0)

        letters = "tpqrsab"[: len(places)] + "o"
        return scope.define("Z", (*places, self.units), weighted_sum, letters=letters)
