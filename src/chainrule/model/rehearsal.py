"""Choosing the weight decay by cross-validation, where a run takes only milliseconds.

A small table cannot spare rows for validation, and how much it should be regularised varies a
hundredfold. So the run is rehearsed on folds of the training rows, and then uses them all.
"""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np

from ..data.reading import Array
from ..facade import Network
from ..network import Diverged, History
from .plan import Plan
from .preparing import Prepared
from .scores import Outcome

DECAYS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
FIRST = DECAYS.index(0.3)
FOLDS = 5
ENOUGH_JUDGED = 1000  # samples, after which further folds are skipped


class Rehearsal:
    def __init__(self, network: Network, data: Prepared, y: Array, threads: int | None) -> None:
        self.untrained, self.data, self.y, self.threads = deepcopy(network), data, y, threads
        rows = data.train.rows
        wanted = min(FOLDS, -(-ENOUGH_JUDGED * FOLDS // len(rows)))
        self.folds = data.splitter.folds(rows, FOLDS, wanted)

    def best_decay(self, plan: Plan) -> float:
        """Walk from a usual value, for as long as the held-out loss falls."""

        @cache
        def loss(place: int) -> float:
            if place not in range(len(DECAYS)):
                return np.inf
            return self._loss(replace(plan, weight_decay=DECAYS[place]))

        place = FIRST
        for step in (1, -1):
            while loss(place + step) < loss(place):
                place += step
        return DECAYS[place]

    def curves(self, plan: Plan) -> History:
        """Of the first fold, validated after each epoch."""
        (kept, held), x = self.folds[0], self.data.train.x
        return self._fit(plan, kept, validation=(x[held], self.y[held]))[1]

    def _loss(self, plan: Plan) -> float:
        part, target, total = self.data.train, self.data.target, 0.0
        for kept, held in self.folds:
            try:
                network, _ = self._fit(plan, kept)
            except Diverged:
                return np.inf
            answers = target.from_network(network.predict(part.x[held]))
            total += Outcome(target, part.x, held, part.truth[held], answers).errors.sum()
        return total

    def _fit(self, plan: Plan, rows: Array, **more: tuple[Array, Array]) -> tuple[Network, History]:
        network, options = deepcopy(self.untrained), plan.fit_options() | more
        x, y = self.data.train.x[rows], self.y[rows]
        return network, network.fit(x, y, **options, threads=self.threads, progress=False)
