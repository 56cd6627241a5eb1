"""Shared weights."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from ...equations import Tensor
from ..events import Inputs
from ..initial import gain_before
from ..layer import Layer, Scope, describe
from .residual import as_layers


@dataclass(frozen=True)
class Shared(Layer):
    """A layer, or a list of them, with one set of weights wherever this object is used."""

    layers: Sequence[Layer] | Layer
    key: Hashable = field(default_factory=object, kw_only=True)  # equal keys share their weights

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", as_layers(self.layers))

    @property
    def gain(self) -> float | None:  # type: ignore[override]
        return gain_before(as_layers(self.layers), 0.0) or None

    @property
    def written_as(self) -> str:
        layers = as_layers(self.layers)
        return f"Shared({describe(layers[0]) if len(layers) == 1 else '…'})"

    def forward(self, x: Inputs, scope: Scope) -> Tensor:
        with scope.sharing(self.key):
            return scope.apply(as_layers(self.layers), x, scope.gain)
