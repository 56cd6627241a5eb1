"""Where a training run stands, apart from the weights and the optimizer's memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from ..compiler import Array, Store
from .graph import Scoring
from .history import History
from .recipe import EarlyStopping

Due: TypeAlias = Literal["validation", "callback", "training"]


@dataclass
class RunState:
    history: History = field(default_factory=lambda: History(loss=[]))
    sums: Array = field(default_factory=lambda: np.zeros(1))  # of the metrics, in this epoch so far
    best: Store | None = None  # the weights that early stopping will put back
    latest: Store | None = None  # once it has: those that a longer run would go on from
    due: Due = "training"  # Ctrl-C can come between the end of an epoch and what follows it
    stopped: bool = False
    # Only for an iterable of batches:
    batches: int = 0  # taken in this epoch
    seen: int = 0  # the samples in them
    room: int = 1  # the batch size that is compiled for; another would round differently
    scoring: Scoring | None = None  # the first batch settles whether there is an accuracy

    def judge(self, rule: EarlyStopping, weights: Store) -> None:
        """After an epoch: keep the weights if they are the best, and stop if patience is spent."""
        history, sign = self.history, -1 if "accuracy" in rule.monitor else 1

        def badness(epoch: int) -> float:
            value = history[rule.monitor][epoch - 1]
            return math.inf if math.isnan(value) else sign * value

        best = history.best_epoch
        if best is None or badness(history.epochs) < badness(best) - rule.min_delta:
            self.best = _copy(weights, self.best)
            best = history.best_epoch = history.epochs
        self.stopped = history.epochs - best >= rule.patience

    def put_back_best(self, weights: Store) -> None:
        if self.best:
            self.latest = _copy(weights)
            _copy(self.best, weights)


def _copy(source: Store, into: Store | None = None) -> Store:
    into = into or Store(source.tensors, source.flat.dtype.name)
    into.flat[...] = source.flat
    into.changed()
    return into
