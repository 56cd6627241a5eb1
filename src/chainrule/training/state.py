"""Where a training run stands. With the weights, it is all that a checkpoint holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ..arrays import Array
from ..nn.graphs.graph import Scoring
from ..runtime.inference import Totals
from ..runtime.weights import Weights
from .history import History


@dataclass
class TrainState:
    seed: int  # the network's, as the run began
    steps_before: int  # that the network had been trained by then
    step: int = 0  # how many this run has taken
    batches: int = 0  # how many of those are in the present epoch
    totals: Totals = field(default_factory=dict)  # of the present epoch
    history: History = field(default_factory=lambda: History(loss=[]))
    due: Literal["validation", "callback", "training"] = "training"  # Ctrl-C may come before any
    stopped: bool = False
    memory: dict[str, Array] = field(default_factory=dict)  # the optimizer's
    best: dict[str, Array] = field(default_factory=dict)  # the weights of the best epoch
    latest: dict[str, Array] = field(default_factory=dict)  # to go on from, if not the network's
    options: dict[str, str] = field(default_factory=dict)  # fingerprints of all that shapes the run
    # Only for an iterable of batches:
    capacity: int = 1  # the batch size that is compiled for; another would round differently
    scoring: list[Scoring | None] = field(default_factory=list)  # the first batch settles it

    @staticmethod
    def of(weights: Weights) -> TrainState:
        """A run that starts from these weights."""
        return TrainState(weights.seed, weights.steps_trained)

    def restore(self, weights: Weights) -> None:
        """Put the network where this run stands."""
        weights.seed, weights.steps_trained = self.seed, self.steps_before + self.step
        weights.update(self.latest)
        self.latest = {}

    def record(self, totals: Totals, steps: int, steps_per_epoch: float) -> None:
        """Add the metrics of some steps. Each epoch that they complete goes into the history."""
        for name, so_far in self.totals.items():
            totals[name][:, :1] += so_far
        ended, batches = divmod(self.batches + steps, steps_per_epoch)
        self.totals, self.batches = totals, int(batches)
        if ended:
            self.end_epochs(int(ended))

    def end_epochs(self, count: int) -> None:
        for name, (sums, counts) in self.totals.items():
            self.history.setdefault(name, []).extend((sums / counts)[:count].tolist())
        self.totals = {name: t[:, count:] for name, t in self.totals.items() if t.shape[1] > count}
        self.batches, self.due = self.batches if self.totals else 0, "validation"

    def keep_as_best(self, weights: Weights) -> None:
        self.best = weights.split(weights.flat.copy())

    def put_back_best(self, weights: Weights) -> None:
        if self.best:
            self.latest = weights.split(weights.flat.copy())
            weights.update(self.best)
