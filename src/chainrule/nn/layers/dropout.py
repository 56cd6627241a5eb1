"""Dropout."""

from __future__ import annotations

from dataclasses import dataclass

from ...equations import Tensor
from ..checks import number, settle
from ..layer import Layer, Scope


@dataclass(frozen=True)
class Dropout(Layer):
    """In training, zeroes a share ``rate`` of the values and scales up the rest to match."""

    rate: float

    def __post_init__(self) -> None:
        settle(self)
        number("Dropout rate", self.rate, 0, 1)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        if not scope.training or self.rate == 0:
            return x
        random, scale = scope.random(x.shape), 1 / (1 - self.rate)
        mask = scope.define("mask", x.shape, lambda *at: scale * (random(*at) >= self.rate))
        return scope.define("D", x.shape, lambda *at: x[at] * mask[at])
