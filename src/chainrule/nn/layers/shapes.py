"""Layers that only move values."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from ...equations import Shape, Tensor, flat_index
from ..checks import per_axis, settle, whole
from ..layer import Layer, Scope
from .windows import Size, with_channels


@dataclass(frozen=True)
class Flatten(Layer):
    """All of a sample's values in one row: channels fastest, then columns, then rows."""

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        if len(x.shape) == 1:
            return x
        letters = "ijc" if len(x.shape) == 3 else "ijklpqab"
        return scope.scatter(
            "F", x.size, x.shape, lambda *at: ([flat_index(at, x.shape)], x[at]), letters
        )


@dataclass(frozen=True)
class Reshape(Layer):
    """The same values in the same order, in a new ``shape``. One size may be -1: what is left."""

    shape: Shape

    def __post_init__(self) -> None:
        settle(self)
        sizes = self.shape if isinstance(self.shape, tuple | list) else (self.shape,)
        shape = tuple(-1 if size == -1 else whole("a size in Reshape", size) for size in sizes)
        if not shape or shape.count(-1) > 1:
            raise ValueError(f"Reshape needs at least one size and at most one -1, not {shape}")
        object.__setattr__(self, "shape", shape)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        left = x.size // abs(prod(self.shape))
        shape = tuple(left if size == -1 else size for size in self.shape)
        if prod(shape) != x.size:
            raise ValueError(f"{x.size} values do not fill shape {self.shape}")
        row = Flatten().forward(x, scope)
        return scope.define("R", shape, lambda *at: row[flat_index(at, shape)])


@dataclass(frozen=True)
class Upsample2D(Layer):
    """Each pixel repeated ``size`` times down and across."""

    size: Size = 2

    def __post_init__(self) -> None:
        settle(self)
        per_axis("size", self.size, 2)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        x = with_channels(x, 2, scope)
        (height, width, channels), (down, across) = x.shape, per_axis("size", self.size, 2)
        return scope.scatter(
            "U",
            (down * height, across * width, channels),
            (height, width, down, across, channels),
            lambda i, j, u, v, c: ([down * i + u, across * j + v, c], x[i, j, c]),
        )
