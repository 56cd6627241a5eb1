"""Activations: a function applied to each value, and softmax, which couples them."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass

from ...equations import (
    Expr,
    Formula,
    Index,
    Tensor,
    erf,
    exp,
    largest,
    relu,
    sigmoid,
    tanh,
    total,
    where,
)
from ..checks import number, settle
from ..layer import Layer, Logits, Scope

RECTIFIER_GAIN = math.sqrt(2)  # about half of the inputs are cut off
LOWEST = -1e30  # the maximum of no values; it is finite, so that no tensor holds an infinity


class Activation(Layer):
    """A layer that applies one formula to each value. A subclass gives only ``function``."""

    gain = RECTIFIER_GAIN

    @abstractmethod
    def function(self, z: Expr) -> Expr: ...

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        A = scope.define("A", x.shape, lambda *at: self.function(x[at]))
        scope.logits[A] = Logits(type(self), x)
        return A


@dataclass(frozen=True)
class ReLU(Activation):
    """``max(z, 0)``. Its slope at exactly 0 is taken as 0."""

    def function(self, z: Expr) -> Expr:
        return relu(z)


@dataclass(frozen=True)
class LeakyReLU(Activation):
    """``z`` where it is positive, otherwise ``slope · z``."""

    slope: float = 0.01

    def __post_init__(self) -> None:
        settle(self)
        number("LeakyReLU slope", self.slope)

    def function(self, z: Expr) -> Expr:
        return where(z > 0, z, self.slope * z)


@dataclass(frozen=True)
class GELU(Activation):
    """``z · Φ(z)``, with the exact normal distribution function."""

    def function(self, z: Expr) -> Expr:
        return 0.5 * z * (1 + erf(z * math.sqrt(0.5)))


@dataclass(frozen=True)
class SiLU(Activation):
    """``z · σ(z)``."""

    def function(self, z: Expr) -> Expr:
        return z * sigmoid(z)


@dataclass(frozen=True)
class Tanh(Activation):
    """The hyperbolic tangent, from -1 to 1."""

    gain = 1.0

    def function(self, z: Expr) -> Expr:
        return tanh(z)


@dataclass(frozen=True)
class Sigmoid(Activation):
    """``σ(z) = 1 / (1 + exp(-z))``, from 0 to 1."""

    gain = 1.0

    def function(self, z: Expr) -> Expr:
        return sigmoid(z)


@dataclass(frozen=True)
class Rescale(Layer):
    """``factor · x + offset``. ``Rescale(1 / 255)`` lets images stay bytes in memory."""

    factor: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        settle(self)
        number("Rescale factor", self.factor)
        number("Rescale offset", self.offset)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        return scope.define("A", x.shape, lambda *at: self.factor * x[at] + self.offset)


@dataclass(frozen=True)
class Softmax(Layer):
    """Probabilities over the last axis: ``exp(z[k]) / Σ exp(z)``."""

    gain = 1.0

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        A, M, S = softmax(x, scope)
        scope.logits[A] = Logits(type(self), x, (M, S))
        return A


def softmax(x: Tensor, scope: Scope, visible: Formula | None = None) -> tuple[Tensor, ...]:
    """``A``, with its helpers ``M`` and ``S``. Where ``visible(*at)`` is 0, so is ``A``."""
    rest, classes = x.shape[:-1], x.shape[-1]

    def seen(at: tuple[Index, ...], value: Expr, otherwise: float) -> Expr:
        return where(visible(*at), value, otherwise) if visible else value

    # Taking the maximum away changes nothing, but keeps exp from overflowing.
    M = scope.define(
        "M", rest, lambda *p: largest(classes, lambda k: seen((*p, k), x[*p, k], LOWEST))
    )
    E = scope.define("E", x.shape, lambda *at: seen(at, exp(x[at] - M[at[:-1]]), 0))
    S = scope.define("S", rest, lambda *p: total(classes, lambda k: E[*p, k]))
    A = scope.define("A", x.shape, lambda *at: seen(at, E[at] / S[at[:-1]], 0))

    with scope.backward(A) as dA:
        D = scope.define("D", rest, lambda *p: total(classes, lambda k: dA[*p, k] * A[*p, k]))
        scope.gradient(x, lambda *at: A[at] * (dA[at] - D[at[:-1]]))
    return A, M, S
