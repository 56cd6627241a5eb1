"""The seeds that make training repeatable."""

from __future__ import annotations

import numpy as np

from ..equations.evaluator import Floats
from ..equations.functions import FUNCTIONS, NOISE_BITS


def step_keys(seed: int, steps: Floats) -> Floats:
    """The value of ``equations.batch.KEY`` at each step of a run."""
    key = np.full(len(steps), seed % 2**NOISE_BITS / 2**NOISE_BITS)
    return np.asarray(FUNCTIONS["noise"].value(key, steps % 2**31))
