"""The geometry that convolution and pooling share: a window that slides over an image or signal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...equations import Index, Shape, Tensor
from ..checks import per_axis
from ..layer import Scope

Size: TypeAlias = int | tuple[int, ...]
# "valid", "same", or the cells to add: a number, one for each axis, or (before, after) for each.
Padding: TypeAlias = str | int | tuple[int | tuple[int, int], ...]


@dataclass(frozen=True)
class Window:
    size: Shape
    stride: Shape
    dilation: Shape
    padding: str | tuple[Shape, ...]

    @staticmethod
    def of(axes: int, size: Size, stride: Size, padding: Padding, dilation: Size = 1) -> Window:
        """Check what the user wrote, and give every axis its own numbers."""
        margins: str | tuple[Shape, ...]
        if isinstance(padding, str):
            margins = padding
        else:
            parts = padding if isinstance(padding, tuple | list) else (padding,) * axes
            margins = tuple(per_axis("padding", part, 2, least=0) for part in parts)
        if margins not in ("valid", "same") and (isinstance(margins, str) or len(margins) != axes):
            raise ValueError(
                f'padding must be "valid", "same", a number or one for each axis, not {padding!r}'
            )
        return Window(
            per_axis("size", size, axes),
            per_axis("stride", stride, axes),
            per_axis("dilation", dilation, axes),
            margins,
        )

    @property
    def span(self) -> Shape:
        return tuple(d * (size - 1) + 1 for size, d in zip(self.size, self.dilation, strict=True))

    def margins(self, extent: Shape) -> tuple[Shape, ...]:
        """The cells added (before, after) on each axis. With "same", an odd one goes last."""
        if not isinstance(self.padding, str):
            return self.padding
        missing = [
            max(0, (length - 1) // stride * stride + span - length) * (self.padding == "same")
            for length, stride, span in zip(extent, self.stride, self.span, strict=True)
        ]
        return tuple((cells // 2, cells - cells // 2) for cells in missing)

    def positions(self, extent: Shape) -> Shape:
        """How many places the window takes on each axis."""
        padded = tuple(n + sum(m) for n, m in zip(extent, self.margins(extent), strict=True))
        room = [length - span for length, span in zip(padded, self.span, strict=True)]
        if min(room) < 0:
            raise ValueError(f"its window of shape {self.span} does not fit in {padded}")
        return tuple(free // stride + 1 for free, stride in zip(room, self.stride, strict=True))

    def cell(self, extent: Shape, position: Sequence[Index], tap: Sequence[Index]) -> list[Index]:
        """The input cell under ``tap`` of the window at ``position``."""
        axes = zip(position, self.stride, tap, self.dilation, self.margins(extent), strict=True)
        return [stride * i + dilation * u - margin[0] for i, stride, u, dilation, margin in axes]


def with_channels(x: Tensor, axes: int, scope: Scope) -> Tensor:
    """``x`` with its channel axis. A network's input may leave it out, for one channel."""
    if len(x.shape) == axes and any(len(given.shape) == axes for given in scope.inputs):
        return scope.define("X", (*x.shape, 1), lambda *at: x[at[:-1]])
    if len(x.shape) != axes + 1:
        wanted = "(height, width, channels)" if axes == 2 else "(length, channels)"
        raise ValueError(f"it needs shape {wanted}")
    return x
