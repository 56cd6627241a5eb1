"""The loss and the score on held-out samples, quickly enough to take after every small epoch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ..compiler import Array, Workspace, compile_program
from ..facade import Network
from ..network import programs
from ..network.programs import Feed
from ..network.samples import Samples
from ..network.stepping import calls
from .blocks import dense_blocks, is_dense, total_weight
from .formulas import Penalised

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
        self.network, self.samples, self.score, self.threads = network, samples, score, threads
        self.graph = network.architecture.graph(replace(samples.objective, cost=None), False)
        self.scale = cost.reported / total_weight(samples)
        self.targets, self.weights = samples.y[rows], None if weights is None else weights[rows]
        self._fed = self._feed(samples) if is_dense(samples) else None

    def measure(self) -> tuple[float, float]:
        """The mean loss, without the penalty, and the score."""
        blocks = dense_blocks(self.samples, self.network.input_shape, BATCH)
        loss, outputs = 0.0, []
        for workspace, output in [self._fed] if self._fed else map(self._feed, blocks):
            loss += sum(float(workspace.run(*call).records[0, 0]) for call in calls(workspace))
            outputs.append(output)
        return self.scale * loss, self.score(np.concatenate(outputs), self.targets, self.weights)

    def _feed(self, samples: Samples) -> tuple[Workspace, Array]:
        sources, arrays = samples.sources(self.graph)
        program = programs.scoring(self.graph, Feed(sources, self.network.dtype, BATCH))
        workspace = Workspace(compile_program(program, BATCH, self.threads), [self.network.store])
        (output,) = workspace.feed(arrays, BATCH, rows=samples.rows)
        return workspace, output
