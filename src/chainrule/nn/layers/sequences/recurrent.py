"""Layers that read a sequence one step at a time, and carry a state from each to the next.

The formulas are PyTorch's. ``W`` and ``b`` weigh the input and ``U`` and ``c`` the state: they are
its ``weight_ih``, ``bias_ih``, ``weight_hh`` and ``bias_hh``, with an axis for the gates.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from ....equations import Expr, Formula, Index, Shape, Tensor, sigmoid, tanh, total, where
from ...checks import flag, settle, whole
from ...initial import uniform
from ...layer import Layer, Scope
from ..windows import with_channels

Advance: TypeAlias = Callable[[Tensor, Formula], object]  # gives a state its formula


@dataclass(frozen=True)
class Recurrent(Layer):
    """Takes ``(steps, features)`` and gives the last state, or with ``sequence`` every step's.

    The state starts at 0, and passes through padded steps unchanged.
    """

    gates: ClassVar[Shape]
    units: int
    sequence: bool = False

    def __post_init__(self) -> None:
        settle(self)
        whole(f"{type(self).__name__} units", self.units)
        flag("sequence", self.sequence)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        x = with_channels(x, 1, scope)
        (steps, inputs), units, mask = x.shape, self.units, scope.masks.get(x)
        rows, start = (*self.gates, units), uniform(1.0, 3 * units)  # within ±1/√units
        W = scope.parameter("W", (*rows, inputs), start)
        U = scope.parameter("U", (*rows, units), start)
        b, c = scope.parameter("b", rows, start), scope.parameter("c", rows, start)

        def from_input(t: Index, *o: Index) -> Expr:
            return total(inputs, lambda i: W[*o, i] * x[t, i]) + b[o]

        def from_state(t: Index, *o: Index) -> Expr:
            return total(units, lambda k: U[*o, k] * H.padded(t - 1, k)) + c[o]

        def advance(state: Tensor, new: Formula) -> None:
            scope.define_state(
                state,
                lambda t, j: (
                    where(mask[t], new(t, j), state.padded(t - 1, j)) if mask else new(t, j)
                ),
            )

        P = scope.define("P", (steps, *rows), from_input, letters="tgj" if self.gates else "tj")
        with scope.recurrence(steps):
            H = scope.state("H", (steps, units))
            self.step(scope, P, from_state, H, advance)
        return H if self.sequence else scope.define("Y", units, lambda j: H[steps - 1, j])

    @abstractmethod
    def step(self, scope: Scope, P: Tensor, recalled: Formula, H: Tensor, advance: Advance) -> None:
        """Define ``H[t]`` from ``P[t] = W·x[t] + b`` and ``recalled(t) = U·H[t − 1] + c``."""


@dataclass(frozen=True)
class RNN(Recurrent):
    """Elman's network: ``h[t] = tanh(W·x[t] + b + U·h[t − 1] + c)``."""

    gates = ()

    def step(self, scope: Scope, P: Tensor, recalled: Formula, H: Tensor, advance: Advance) -> None:
        Z = scope.define("Z", P.shape, lambda t, j: P[t, j] + recalled(t, j))
        advance(H, lambda t, j: tanh(Z[t, j]))


@dataclass(frozen=True)
class LSTM(Recurrent):
    """Long short-term memory. Its gates are, in order: input, forget, candidate and output."""

    gates = (4,)

    def step(self, scope: Scope, P: Tensor, recalled: Formula, H: Tensor, advance: Advance) -> None:
        C = scope.state("C", H.shape)
        Z = scope.define("Z", P.shape, lambda t, g, j: P[t, g, j] + recalled(t, g, j))
        In = scope.define("I", H.shape, lambda t, j: sigmoid(Z[t, 0, j]))
        F = scope.define("F", H.shape, lambda t, j: sigmoid(Z[t, 1, j]))
        G = scope.define("G", H.shape, lambda t, j: tanh(Z[t, 2, j]))
        Out = scope.define("O", H.shape, lambda t, j: sigmoid(Z[t, 3, j]))
        advance(C, lambda t, j: F[t, j] * C.padded(t - 1, j) + In[t, j] * G[t, j])
        advance(H, lambda t, j: Out[t, j] * tanh(C[t, j]))


@dataclass(frozen=True)
class GRU(Recurrent):
    """The gated recurrent unit. Its gates are, in order: reset, update and candidate."""

    gates = (3,)

    def step(self, scope: Scope, P: Tensor, recalled: Formula, H: Tensor, advance: Advance) -> None:
        Q = scope.define("Q", P.shape, lambda t, g, j: recalled(t, g, j))
        R = scope.define("R", H.shape, lambda t, j: sigmoid(P[t, 0, j] + Q[t, 0, j]))
        Z = scope.define("Z", H.shape, lambda t, j: sigmoid(P[t, 1, j] + Q[t, 1, j]))
        N = scope.define("N", H.shape, lambda t, j: tanh(P[t, 2, j] + R[t, j] * Q[t, 2, j]))
        advance(H, lambda t, j: (1 - Z[t, j]) * N[t, j] + Z[t, j] * H.padded(t - 1, j))
