"""The loss and the score on held-out samples, quickly enough to take after every small epoch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ..arrays import Array
from ..runtime import programs
from ..runtime.inference import WORTH_THREADS, Runner
from ..runtime.samples import Samples
from ..runtime.weights import Weights
from .formulas import Penalised
from .rows import total_weight
from .sparse import dense_form

BATCH = 64

# From the network's outputs, the targets and any weights.
Score: TypeAlias = Callable[[Array, Array, Array | None], float]


class Validation:
    def __init__(
        self, weights: Weights, samples: Samples, score: Score, threads: int | None
    ) -> None:
        cost, rows, factors = samples.objective.cost, samples.rows, samples.weights
        assert isinstance(cost, Penalised)
        if len(samples) < 2:
            raise ValueError(
                "The validation set is too small: it needs two samples. Raise validation_fraction."
            )
        if not total_weight(samples):
            raise ValueError("The validation set has no weight: all of its samples weigh 0.")
        self.score, self.scale = score, cost.reported / total_weight(samples)
        self.targets, self.factors = samples.y[rows], None if factors is None else factors[rows]
        architecture, samples, self._product = dense_form(samples, weights)
        graph = architecture.graph(replace(samples.objective, cost=None), training=False)
        threads = threads or (1 if len(samples) * weights.flat.size < WORTH_THREADS else None)
        form = graph, samples.sources(graph), BATCH, threads
        self._runner, self._x = Runner(weights, *form, programs.forward, True, True), samples.x
        (self._outputs,) = self._runner.load(samples)

    def __call__(self) -> dict[str, float]:
        """The mean loss, without the penalty, and the score."""
        if self._product:
            self._x[...] = self._product.forward()
        loss = self.scale * float(self._runner.run_all()[0])
        with np.errstate(all="ignore"):  # training may be about to overflow
            return {"loss": loss, "score": self.score(self._outputs, self.targets, self.factors)}
