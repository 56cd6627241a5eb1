"""Choosing the weight decay by cross-validation, where a run takes only milliseconds.

A small table cannot spare rows for validation, and how much it should be regularised varies a
hundredfold. So each decay is tried on folds of the training rows, and the final run uses them all.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ...arrays import Array
from ...data.encoding.targets import Classes, Quantities
from ...network import Network
from ...runtime.resources import allowed_cores
from ...training.history import History
from ...training.trainer import Diverged
from ..metrics.scores import Evaluation
from ..splits.preparing import Splits
from .hyperparameters import Hyperparameters

DECAYS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
FOLDS = 5
ENOUGH_JUDGED = 1000  # samples, after which further folds are skipped


class CrossValidation:
    """``untrained(rows)`` gives a network that is to train on those rows."""

    def __init__(
        self, untrained: Callable[[Array], Network], data: Splits, y: Array, threads: int | None
    ) -> None:
        self.untrained, self.data, self.y, self.threads = untrained, data, y, threads
        self._networks: dict[bytes, Network] = {}  # by their rows
        rows = data.train.rows
        wanted = min(FOLDS, -(-ENOUGH_JUDGED * FOLDS // len(rows)))
        self.folds = data.splitter.folds(rows, FOLDS, wanted)
        self._compiled = False

    def best_decay(self, hyper: Hyperparameters) -> float:
        """Walk from the better of two values, for as long as the held-out loss clearly falls."""

        @cache
        def loss(place: int) -> float:
            if place not in range(len(DECAYS)):
                return np.inf
            epochs = math.ceil(hyper.walk.length * hyper.epochs)
            return self._loss(replace(hyper, weight_decay=DECAYS[place], epochs=epochs), pool)

        target, walk = self.data.target, hyper.walk
        unit = np.square(target.scale).mean() if isinstance(target, Quantities) else 1
        worthwhile = walk.least_gain * unit * sum(len(held) for _, held in self.folds)

        def beats(place: int, other: int) -> bool:
            return loss(place) < min(loss(other) - worthwhile, loss(other) * (1 - walk.least_share))

        with ThreadPoolExecutor(self.threads or allowed_cores()) as pool:
            usual, strong = map(DECAYS.index, walk.starts)
            place = strong if beats(strong, usual) else usual
            for step in (1, -1):
                while beats(place + step, place):
                    place += step
            halved = walk.halves and loss(place - 1) < loss(place + 1) < np.inf
        return DECAYS[place] / (2 if halved else 1)

    def curves(self, hyper: Hyperparameters) -> History:
        """The learning curves of the first fold."""
        (kept, held), x = self.folds[0], self.data.train.x
        return self._fit(hyper, kept, validation=(x[held], self.y[held]))[1]

    def out_of_fold(self, hyper: Hyperparameters) -> tuple[Array, Array]:
        """The rows of all folds, and each one's answers from a network that did not see it."""
        folds = self.data.splitter.folds(self.data.train.rows, FOLDS, FOLDS)
        answers = [self._answers(hyper, *fold) for fold in folds]
        return np.concatenate([held for _, held in folds]), np.concatenate(answers)

    def _answers(self, hyper: Hyperparameters, kept: Array, held: Array) -> Array:
        output = self._fit(hyper, kept)[0].predict(self.data.train.x[held], threads=1)
        return self.data.target.from_network(output)

    def _loss(self, hyper: Hyperparameters, pool: Executor) -> float:
        """The folds run side by side, a thread each, once the first has compiled the code."""
        alone = self.folds[: not self._compiled]
        self._compiled, judge = True, partial(self._fold_loss, hyper)
        return sum([*map(judge, alone), *pool.map(judge, self.folds[len(alone) :])])

    def _fold_loss(self, hyper: Hyperparameters, fold: tuple[Array, Array]) -> float:
        (kept, held), part, target = fold, self.data.train, self.data.target
        try:
            answers = self._answers(hyper, kept, held)
        except Diverged:
            return np.inf
        truth = part.truth[held]
        if hyper.walk.robust and isinstance(target, Classes):
            return float(np.square(answers - (truth[:, None] == np.arange(target.size))).sum())
        errors = Evaluation(target, part.x, held, truth, answers).errors
        most = np.quantile(errors, 0.99) if hyper.walk.robust else np.inf
        return float(np.minimum(errors, most).sum())

    def _fit(self, hyper: Hyperparameters, rows: Array, **more: Any) -> tuple[Network, History]:
        if (key := rows.tobytes()) not in self._networks:
            self._networks[key] = self.untrained(rows)
        network, options = copy(self._networks[key]), hyper.fit_options() | more
        return network, network.fit(
            self.data.train.x, self.y, rows=rows, **options, threads=1, progress=False
        )
