"""What a lesson is made from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...network import Network
from ...nn.layer import Layer
from ...nn.losses import Loss
from ..trace import Trace


@dataclass(frozen=True)
class Material:
    traces: dict[str, Trace]  # figures draw "main" unless they name another
    facts: dict[str, object] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)


def traced(
    layers: Sequence[Layer],
    weights: Mapping[str, Any],
    x: ArrayLike,
    y: ArrayLike | None = None,
    loss: str | Loss = "half_squared_error",
    **options: Any,
) -> Trace:
    """``x`` has the samples on axis 0. Weights are reshaped to fit; a missing ``y`` is 0."""
    x = np.asarray(x)
    net = Network(layers, x.shape[1:], loss, dtype="float64")
    for name, values in weights.items():
        net.parameters[name] = np.reshape(values, net.parameters[name].shape)
    return Trace(net, x, np.zeros((len(x), *net.output_shape)) if y is None else y, **options)


def drawn_until(draw: Callable[[], Trace], is_fair: Callable[[Trace], object]) -> Trace:
    """An exercise is drawn again if rounding, or a row of zeros, would spoil it."""
    while not is_fair(trace := draw()):
        pass
    return trace
