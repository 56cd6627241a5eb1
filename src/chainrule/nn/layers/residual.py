"""The residual block."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...equations import Tensor
from ..layer import Layer, Scope


@dataclass(frozen=True)
class Residual(Layer):
    """``layers(x) + x``, or ``layers(x) + shortcut(x)`` where the shape changes."""

    layers: Sequence[Layer]
    shortcut: Sequence[Layer] | Layer | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", as_layers(self.layers))
        object.__setattr__(self, "shortcut", as_layers(self.shortcut) or None)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        main, skip = scope.apply(self.layers, x), scope.apply(as_layers(self.shortcut), x)
        if main.shape != skip.shape:
            raise ValueError(
                f"its layers give shape {main.shape} but its shortcut gives {skip.shape}; "
                "pass a shortcut that matches, such as a 1×1 convolution"
            )
        return scope.define("R", main.shape, lambda *at: main[at] + skip[at])


def as_layers(layers: Sequence[Layer] | Layer | None) -> tuple[Layer, ...]:
    return tuple(layers) if isinstance(layers, Iterable) else () if layers is None else (layers,)
