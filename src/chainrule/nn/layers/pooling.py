"""Pooling: each window of a feature map becomes one number."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ...equations import Expr, Formula, Index, Shape, Tensor, largest, mean, total
from ..checks import flag, settle
from ..layer import Layer, Scope
from .windows import Padding, Size, Window, with_channels


@dataclass(frozen=True)
class Pooling(Layer):
    """Windows lie side by side unless a ``stride`` is given."""

    axes: ClassVar[int]
    size: Size = 2
    stride: Size | None = None
    padding: Padding = "valid"

    def __post_init__(self) -> None:
        settle(self)
        window = self.window
        margins = zip(window.margins(window.size), window.size, strict=True)
        if any(max(margin) >= size for margin, size in margins):
            raise ValueError("pooling's padding must be smaller than its window")

    @property
    def window(self) -> Window:
        stride = self.size if self.stride is None else self.stride
        return Window.of(self.axes, self.size, stride, self.padding)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        x = with_channels(x, self.axes, scope)
        return self.pool(x, scope)

    @abstractmethod
    def pool(self, x: Tensor, scope: Scope) -> Tensor: ...

    def each_window(
        self, name: str, x: Tensor, scope: Scope, summary: Callable[[Shape, Formula], Expr]
    ) -> Tensor:
        window, extent = self.window, x.shape[:-1]

        def pooled(*at: Index) -> Expr:
            *position, c = at
            return summary(window.size, lambda *u: x.padded(*window.cell(extent, position, u), c))

        shape = (*window.positions(extent), x.shape[-1])
        return scope.define(name, shape, pooled, letters="ij"[: self.axes] + "c")


@dataclass(frozen=True)
class MaxPool(Pooling):
    """The largest value in each window. Padding never wins; in a tie, the first does."""

    def pool(self, x: Tensor, scope: Scope) -> Tensor:
        return self.each_window("P", x, scope, largest)


@dataclass(frozen=True)
class AvgPool(Pooling):
    """The mean of each window. Padding is left out of it, unless ``count_padding`` is set."""

    count_padding: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        flag("count_padding", self.count_padding)

    def pool(self, x: Tensor, scope: Scope) -> Tensor:
        extent = x.shape[:-1]
        if self.count_padding or not any(map(any, self.window.margins(extent))):
            return self.each_window("P", x, scope, mean)
        ones = scope.define("ones", (*extent, 1), lambda *at: 1)
        cells = self.each_window("cells", ones, scope, total)
        S = self.each_window("S", x, scope, total)
        return scope.define("P", S.shape, lambda *at: S[at] / cells[*at[:-1], 0])


@dataclass(frozen=True)
class MaxPool1D(MaxPool):
    """The largest value in each window of a signal."""

    axes = 1


@dataclass(frozen=True)
class MaxPool2D(MaxPool):
    """The largest value in each window of an image."""

    axes = 2


@dataclass(frozen=True)
class AvgPool1D(AvgPool):
    """The mean of each window of a signal."""

    axes = 1


@dataclass(frozen=True)
class AvgPool2D(AvgPool):
    """The mean of each window of an image."""

    axes = 2


@dataclass(frozen=True)
class GlobalAvgPool(Layer):
    """The mean of each channel over the whole image or signal. Padded steps are left out."""

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        if len(x.shape) < 2:
            raise ValueError("it needs shape (height, width, channels) or (length, channels)")
        w = scope.without_padding(x)
        return scope.define(
            "P", x.shape[-1], lambda c: mean(x.shape[:-1], lambda *u: w(u) * x[*u, c])
        )
