"""A batch through the NumPy evaluator: every value and gradient, in float64, with no compiler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..equations import Equation, evaluate
from ..equations.batch import COUNT, FRACTION, KEY, SLOT
from ..equations.evaluator import Floats
from ..nn.graphs.graph import Graph
from .randomness import step_keys
from .store import Store


def evaluate_batch(
    graph: Graph,
    equations: Sequence[Equation],
    store: Store,
    arrays: Sequence[Floats],
    seed: int,
    others: Mapping[str, Floats] | None = None,
) -> dict[str, Floats]:
    """``arrays`` are for ``graph.given``. Dropout is as at the start of a run with ``seed``."""
    count = len(arrays[0])
    batch = {
        COUNT.name: np.array(count),
        FRACTION.name: np.full(count, 1 / count),
        SLOT.name: np.arange(count),
        KEY.name: step_keys(seed, np.zeros(1))[0],
    }
    data = {tensor.name: array for tensor, array in zip(graph.given, arrays, strict=False)}
    return evaluate(equations, store.arrays | batch | data | dict(others or {}))
