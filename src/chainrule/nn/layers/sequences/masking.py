"""Marking the padding in a sequence of measurements."""

from __future__ import annotations

from dataclasses import dataclass

from ....equations import Tensor, equal, total
from ...checks import number, settle
from ...layer import Layer, Scope
from ..windows import with_channels


@dataclass(frozen=True)
class Masking(Layer):
    """Marks as padding each step whose features all equal ``value``. Later layers pass over it."""

    value: float = 0.0

    def __post_init__(self) -> None:
        settle(self)
        number("Masking value", self.value)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        x = with_channels(x, 1, scope)
        steps, features = x.shape
        mask = scope.define(
            "mask",
            steps,
            lambda t: total(features, lambda i: equal(x[t, i], self.value)) < features,
        )
        A = scope.define("A", x.shape, lambda t, i: x[t, i] * mask[t])
        scope.set_mask(A, mask)
        return A
