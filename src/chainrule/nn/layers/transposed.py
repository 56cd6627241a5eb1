"""Transposed convolution, which makes an image larger by learned filters."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from ...equations import Expr, Index, Tensor, total
from ..checks import flag, settle, whole
from ..initial import uniform
from ..layer import Layer, Scope
from .windows import Padding, Size, Window, with_channels


@dataclass(frozen=True)
class ConvTranspose2D(Layer):
    """``T[s·i + u, s·j + v, f] += Σ(c) X[i, j, c] · K[f, u, v, c]``: each pixel stamps the filters.

    ``padding`` is cut off the result. With ``"same"``, that is ``stride`` times the input's size.
    """

    filters: int
    size: Size
    stride: Size = 1
    padding: Padding = "valid"
    bias: bool = True

    def __post_init__(self) -> None:
        settle(self)
        whole("filters", self.filters)
        flag("bias", self.bias)
        self.window  # noqa: B018 - making it checks the arguments

    @property
    def window(self) -> Window:
        return Window.of(2, self.size, self.stride, self.padding)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        x, window = with_channels(x, 2, scope), self.window
        (height, width, channels), (down, across) = x.shape, window.stride
        overlap = max(1, prod(window.size) // (down * across))  # stamps on each pixel
        first = uniform(scope.gain, overlap * channels)
        K = scope.parameter("K", (self.filters, *window.size, channels), first)
        b = scope.parameter("b", self.filters) if self.bias else None

        def stamp(i: Index, j: Index, u: Index, v: Index, f: Index) -> tuple[list[Index], Expr]:
            value = total(channels, lambda c: x[i, j, c] * K[f, u, v, c])
            return [down * i + u, across * j + v, f], value

        full = down * (height - 1) + window.size[0], across * (width - 1) + window.size[1]
        over = height, width, *window.size, self.filters
        T = scope.scatter("T", (*full, self.filters), over, stamp)

        extent = down * height, across * width
        (top, bottom), (left, right) = window.margins(extent)
        if self.padding != "same":
            extent = full[0] - top - bottom, full[1] - left - right
        if min(extent) < 1:
            raise ValueError(f"its padding leaves nothing of an image of shape {full}")
        return scope.define(
            "Z",
            (*extent, self.filters),
            lambda i, j, f: T.padded(i + top, j + left, f) + (b[f] if b else 0),
        )
