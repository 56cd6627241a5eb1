"""A learned vector for each whole number, such as a word's place in a vocabulary."""

from __future__ import annotations

from dataclasses import dataclass

from ....equations import Tensor, equal
from ...checks import settle, whole
from ...layer import Layer, Scope


@dataclass(frozen=True)
class Embedding(Layer):
    """``z[t] = E[x[t]]``: each number from 0 to ``count - 1`` selects a row of ``width`` values.

    Steps that hold the number ``padding`` are marked as padding, which later layers pass over.
    """

    count: int
    width: int
    padding: int | None = None

    def __post_init__(self) -> None:
        settle(self)
        whole("Embedding count", self.count)
        whole("Embedding width", self.width)
        if self.padding is not None and whole("Embedding padding", self.padding, 0) >= self.count:
            raise ValueError(f"Embedding padding must be below {self.count}, not {self.padding}")

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        E = scope.parameter(
            "E", (self.count, self.width), lambda rng, shape: rng.normal(size=shape)
        )
        shape, letters = (*x.shape, self.width), "tuvwpqr"[: len(x.shape)] + "j"
        Z = scope.define("Z", shape, lambda *at: E[x[at[:-1]], at[-1]], letters=letters)
        if (padding := self.padding) is not None:
            if len(x.shape) != 1:
                raise ValueError("with padding, it needs a sequence of shape (steps,)")
            scope.set_mask(Z, scope.define("mask", x.shape, lambda t: 1 - equal(x[t], padding)))
        return Z
