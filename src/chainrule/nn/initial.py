"""The values that parameters and statistics start with."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..equations import Shape

Initial: TypeAlias = ArrayLike | Callable[[np.random.Generator, Shape], ArrayLike]

LOOK_AHEAD = 4  # layers, for the activation that a layer's weights feed


def gain_before(layers: Sequence[object], otherwise: float = 1.0) -> float:
    """How much larger weights start, by the nearest activation among the next few layers."""
    gains = (getattr(layer, "gain", None) for layer in layers[:LOOK_AHEAD])
    return next((gain for gain in gains if isinstance(gain, int | float)), otherwise)


def uniform(gain: float, inputs: int) -> Initial:
    """The variance is gain² / inputs: He's rule before a rectifier, LeCun's otherwise."""
    limit = gain * math.sqrt(3 / inputs)
    return lambda rng, shape: rng.uniform(-limit, limit, shape)


# The first values of a matrix, by name, from its numbers of inputs and outputs.
RULES: dict[str, Callable[[int, int], Initial]] = {
    "he": lambda inputs, outputs: uniform(math.sqrt(2), inputs),
    "glorot": lambda inputs, outputs: uniform(math.sqrt(2), inputs + outputs),
    "lecun": lambda inputs, outputs: uniform(1.0, inputs),
}


def for_each(initial: Initial) -> Initial:
    """Draws anew for each place of an added first axis."""
    assert callable(initial)
    return lambda rng, shape: np.stack(
        [np.broadcast_to(initial(rng, shape[1:]), shape[1:]) for _ in range(shape[0])]
    )


def first_values(name: str, initial: Initial, rng: np.random.Generator, shape: Shape) -> ArrayLike:
    values = np.asarray(initial(rng, shape) if callable(initial) else initial)
    if values.shape not in ((), shape):
        raise ValueError(f"{name} has shape {shape}, but its first values have {values.shape}")
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError(f"the first values of {name} must be finite numbers")
    return values
