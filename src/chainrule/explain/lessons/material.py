"""What a lesson is made from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ...equations.evaluator import Floats
from ...nn.graphs.architecture import Architecture
from ...nn.layer import Layer
from ...nn.losses import Loss
from ...runtime.weights import Weights
from ..passes import Passes


@dataclass(frozen=True)
class Material:
    traces: dict[str, Passes]  # figures draw "main" unless they name another
    facts: dict[str, object] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)


def traced(
    layers: Sequence[Layer],
    values: Mapping[str, Any],
    x: ArrayLike,
    y: ArrayLike | None = None,
    loss: str | Loss = "half_squared_error",
    **options: Any,
) -> Passes:
    """``x`` has the samples on axis 0. ``values`` are reshaped to fit; a missing ``y`` is 0."""
    x = np.asarray(x)
    architecture = Architecture(layers, x.shape[1:], loss, "float64")
    weights = Weights.initial(architecture, seed=0)
    weights.update({name: np.reshape(v, weights[name].shape) for name, v in values.items()})
    y = np.zeros((len(x), *architecture.output_shape)) if y is None else y
    return Passes(weights, x, y, **options)


def tenths(rng: Generator, *shape: int) -> Floats:
    """From ±0.2 to ±1.5, easy to copy down."""
    return np.asarray(rng.integers(2, 16, shape) * rng.choice([-1, 1], shape) / 10)


def drawn_until(draw: Callable[[], Passes], is_fair: Callable[[Passes], object]) -> Passes:
    """An exercise is drawn again if rounding, or a row of zeros, would spoil it."""
    while not is_fair(trace := draw()):
        pass
    return trace
