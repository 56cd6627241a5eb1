"""Convolution: each filter slides over the input and leaves a feature map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ...equations import Expr, Index, Tensor, total
from ..checks import flag, settle, whole
from ..layer import Layer, Scope
from .windows import Padding, Size, Window, with_channels


@dataclass(frozen=True)
class Convolution(Layer):
    """``Z[i, j, f] = Σ(u, v, c) X[i + u, j + v, c] · K[f, u, v, c] + b[f]``, on any number of axes.

    With ``groups``, each group of filters sees only its own share of the channels.
    """

    axes: ClassVar[int]
    filters: int
    size: Size
    stride: Size = 1
    padding: Padding = "valid"
    dilation: Size = 1
    groups: int = 1
    bias: bool = True

    def __post_init__(self) -> None:
        settle(self)
        if whole("filters", self.filters) % whole("groups", self.groups):
            raise ValueError(f"{self.filters} filters do not divide into {self.groups} groups")
        flag("bias", self.bias)
        self.window  # noqa: B018 - making it checks the arguments

    @property
    def window(self) -> Window:
        return Window.of(self.axes, self.size, self.stride, self.padding, self.dilation)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        x, window = with_channels(x, self.axes, scope), self.window
        extent, (channels, spare) = x.shape[:-1], divmod(x.shape[-1], self.groups)
        if spare:
            raise ValueError(f"{x.shape[-1]} channels do not divide into {self.groups} groups")
        positions = window.positions(extent)
        K = scope.weights("K", (self.filters, *window.size, channels))
        b = scope.parameter("b", self.filters) if self.bias else None

        def response(position: Sequence[Index], f: Index, first_channel: Index | int) -> Expr:
            def product(*tap: Index) -> Expr:
                *offset, c = tap
                cell = window.cell(extent, position, offset)
                return x.padded(*cell, first_channel + c) * K[f, *offset, c]

            return total(K.shape[1:], product, "uv"[: self.axes] + "c") + (b[f] if b else 0)

        shape, letters = (*positions, self.filters), "ij"[: self.axes]
        if self.groups == 1:
            return scope.define(
                "Z", shape, lambda *at: response(at[:-1], at[-1], 0), letters=letters + "f"
            )
        per_group = self.filters // self.groups

        def in_group(*at: Index) -> tuple[list[Index], Expr]:
            *position, g, f = at
            f += per_group * g
            return [*position, f], response(position, f, channels * g)

        over = (*positions, self.groups, per_group)
        return scope.scatter("Z", shape, over, in_group, letters + "gf")


@dataclass(frozen=True)
class Conv1D(Convolution):
    """Convolution over a signal of shape (length, channels)."""

    axes = 1


@dataclass(frozen=True)
class Conv2D(Convolution):
    """Convolution over an image of shape (height, width, channels). The filter is not flipped."""

    axes = 2
