"""The loss and the score on held-out samples, quickly enough to take after every small epoch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ..compiler import Array, Workspace, compile_program
from ..facade import Network
from ..network import programs
from ..network.inference import WORTH_THREADS
from ..network.programs import Feed
from ..network.samples import Samples
from ..network.stepping import calls
from .formulas import Penalised
from .rows import is_dense, total_weight
from .sparse import multiplied, with_products

BATCH = 64

# From the network's outputs, the targets and any weights.
Score: TypeAlias = Callable[[Array, Array, Array | None], float]


class Validation:
    def __init__(
        self, network: Network, samples: Samples, score: Score, threads: int | None
    ) -> None:
        cost, rows, weights = samples.objective.cost, samples.rows, samples.weights
        assert isinstance(cost, Penalised)
        if len(samples) < 2:
            raise ValueError(
                "The validation set is too small: it needs two samples. Raise validation_fraction."
            )
        if not total_weight(samples):
            raise ValueError("The validation set has no weight: all of its samples weigh 0.")
        self.score, self.scale = score, cost.reported / total_weight(samples)
        self.targets, self.weights = samples.y[rows], None if weights is None else weights[rows]
        architecture, self._product = network.architecture, None
        if not is_dense(samples):
            architecture = multiplied(architecture)
            samples, self._product = with_products(samples, network.store)
        graph = architecture.graph(replace(samples.objective, cost=None), training=False)
        sources, self._arrays = samples.sources(graph)
        program = programs.scoring(graph, Feed(sources, network.dtype, BATCH))
        threads = threads or (1 if len(samples) * network.store.flat.size < WORTH_THREADS else None)
        self._workspace = Workspace(compile_program(program, BATCH, threads), [network.store])
        (self._outputs,) = self._workspace.feed(self._arrays, BATCH, rows=samples.rows)

    def measure(self) -> tuple[float, float]:
        """The mean loss, without the penalty, and the score."""
        if self._product:
            self._arrays[0][...] = self._product.forward()
        workspace = self._workspace
        loss = sum(float(workspace.run(*call).records[0, 0]) for call in calls(workspace))
        with np.errstate(all="ignore"):  # training may be about to overflow
            return self.scale * loss, self.score(self._outputs, self.targets, self.weights)
