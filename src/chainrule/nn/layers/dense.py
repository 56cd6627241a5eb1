"""The fully connected layer."""

from __future__ import annotations

from dataclasses import dataclass

from ...equations import Tensor, total
from ..checks import flag, settle, whole
from ..layer import Layer, Scope


@dataclass(frozen=True)
class Dense(Layer):
    """``z = Wx + b``, where ``W`` has a row for each of ``units`` outputs."""

    units: int
    bias: bool = True

    def __post_init__(self) -> None:
        settle(self)
        whole("Dense units", self.units)
        if isinstance(self.bias, str | Layer):
            raise TypeError("an activation is a layer of its own: Dense(units), ReLU()")
        flag("bias", self.bias)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        if len(x.shape) != 1:
            raise ValueError(f"it needs one axis, as in shape ({x.size},); put Flatten() before it")
        (inputs,) = x.shape
        W = scope.weights("W", (self.units, inputs))
        b = scope.parameter("b", self.units) if self.bias else None
        return scope.define(
            "Z", self.units, lambda o: total(inputs, lambda i: W[o, i] * x[i]) + (b[o] if b else 0)
        )
