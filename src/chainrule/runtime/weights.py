"""An architecture's values: what training changes, and what a model file holds."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Array
from ..nn.graphs.architecture import Architecture
from .resources import allowed_memory
from .store import Store


class Weights(Store):
    """Parameters and statistics, at first all 0.

    ``seed`` and ``steps_trained`` decide the shuffling and dropout of further training.
    """

    def __init__(self, architecture: Architecture, seed: int = 0, steps_trained: int = 0) -> None:
        super().__init__(architecture.forward.stored, architecture.dtype)
        self.architecture, self.seed, self.steps_trained = architecture, seed, steps_trained

    @staticmethod
    def initial(architecture: Architecture, seed: int) -> Weights:
        sizes = [tensor.size for tensor in architecture.forward.stored]
        # Each tensor is drawn in float64, and may be copied once on the way.
        needed = np.dtype(architecture.dtype).itemsize * sum(sizes) + 16 * max(sizes, default=0)
        if needed > allowed_memory():
            raise MemoryError(
                f"drawing {sum(sizes):,} weights needs {needed / 1e9:.1f} GB of memory and there "
                f"is {allowed_memory() / 1e9:.1f} GB"
            )
        weights, rng = Weights(architecture, seed), np.random.default_rng(seed)
        arrays = weights.split(weights.edit())
        for tensor, initial in architecture.forward.initial.items():
            arrays[tensor.name][...] = initial(rng, tensor.shape) if callable(initial) else initial
        return weights

    def copy(self, architecture: Architecture | None = None) -> Weights:
        """``architecture`` may be another that stores the same tensors."""
        copy = Weights(architecture or self.architecture, self.seed, self.steps_trained)
        copy.edit()[...] = self.flat
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        return Weights, (self.architecture, self.seed, self.steps_trained), self.arrays

    def __setstate__(self, arrays: dict[str, Array]) -> None:
        self.update(arrays)

    @property
    def next_seed(self) -> int:
        return run_seed(self.seed, self.steps_trained)


def run_seed(seed: int, steps_trained: int) -> int:
    """Each ``fit`` shuffles and drops out afresh, yet depends only on what came before it."""
    return int(np.random.SeedSequence([seed, steps_trained]).generate_state(1, np.uint64)[0]) >> 1
